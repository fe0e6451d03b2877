package conformance

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/spec"
	"github.com/paddock/paddock/internal/view"
)

// toolbox calls the tools of a lasting sandbox named box.
type toolbox struct {
	*remote.Sandbox
	w *world
}

type toolArgs = map[string]any

func (w *world) toolbox(flags ...string) *toolbox {
	w.t.Helper()
	w.up("box", flags...).ok()
	_, dirs, err := view.Locate(w.env)
	must(w.t, err)
	entry, err := registry.Open(dirs).Find("box")
	must(w.t, err)
	box, err := remote.Attach(w.t.Context(), entry)
	must(w.t, err)
	w.t.Cleanup(box.Close)
	return &toolbox{box, w}
}

// begin starts a call, and returns a function that waits for it.
func (b *toolbox) begin(ctx context.Context, tool string, args toolArgs) func() toolResult {
	raw, err := json.Marshal(args)
	must(b.w.t, err)
	var result spec.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = b.CallTool(ctx, tool, raw, nil)
		done <- err
	}()
	return func() toolResult {
		b.w.t.Helper()
		must(b.w.t, <-done)
		return toolResult{result, b.w.t}
	}
}

func (b *toolbox) call(tool string, args toolArgs) toolResult {
	b.w.t.Helper()
	return b.begin(b.w.t.Context(), tool, args)()
}

func (b *toolbox) bash(command string) toolResult {
	b.w.t.Helper()
	return b.call("bash", toolArgs{"command": command})
}

func (b *toolbox) job(command string) string {
	b.w.t.Helper()
	return b.call("bash", toolArgs{"command": command, "background": true}).is(spec.Success).Job
}

// recorded returns what paddock jobs lists.
func (b *toolbox) recorded(flags ...string) []journal.Record {
	b.w.t.Helper()
	var list struct{ Jobs, Calls []journal.Record }
	must(b.w.t, json.Unmarshal([]byte(b.w.cli(append([]string{"jobs", "box", "--json"}, flags...)...).ok().stdout), &list))
	return append(list.Jobs, list.Calls...)
}

func (b *toolbox) awaitFile(name string) {
	b.w.t.Helper()
	eventually(b.w.t, name+" exists", func() bool { return b.w.exists(name) })
}

type toolResult struct {
	spec.Result
	t *testing.T
}

func (r toolResult) check(holds bool, want any) toolResult {
	r.t.Helper()
	if !holds {
		got, _ := json.Marshal(r.Result)
		r.t.Fatalf("got %.2000s\nwant %q", got, want)
	}
	return r
}

// is checks the state, and that the text holds some parts.
func (r toolResult) is(state spec.State, parts ...string) toolResult {
	r.t.Helper()
	r.check(r.State == state, state)
	for _, part := range parts {
		r.check(strings.Contains(r.Text, part), part)
	}
	return r
}

func (r toolResult) prints(text string) toolResult {
	r.t.Helper()
	return r.is(spec.Success).check(r.Text == text, text)
}
