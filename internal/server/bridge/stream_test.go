package bridge

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

// playing returns a program that starts as the runtime does, and answers its first prompt with lines. It stands for
// a version that behaves in ways that the installed one does not.
func playing(runtime, lines string) []string {
	start := `read -r line; echo '{"type":"control_response","response":{"subtype":"success","request_id":"initialize:"}}'; read -r line`
	if runtime == "codex" {
		start = `for id in 1 - 2 3 4; do read -r line; echo '{"id":'$id',"result":{"thread":{"id":"t"}}}'; done`
	}
	return []string{"sh", "-c", start + "\n" + lines + "\ncat >/dev/null", "sh"}
}

func TestAHarnessThatMisbehavesIsEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	item := func(method, more string) string {
		return `echo '{"method":"item/` + method + `","params":{"threadId":"t","item":{"type":"commandExecution","id":"'$i'","command":"ls"` + more + "}}}'\n"
	}
	const use = `echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a'$i'","name":"Bash","input":{}}]}}'` + "\n"
	const result = `echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a"}]}}'`
	for _, c := range []struct{ runtime, lines, want string }{
		{"claude-code", use + result, "has run bash without the permission"},
		{"codex", item("started", "") + item("completed", `,"status":"completed"`), "has run bash without the permission"},
		{"claude-code", "for i in $(seq 300); do " + use + "done", "too many calls"},
		{"codex", "for i in $(seq 300); do " + item("started", "") + "done", "too many calls"},
		{"codex", `for i in $(seq 99); do echo '{"method":"turn/started","params":{"threadId":"'$i'","turn":{"id":"u"}}}'; done`, "subagents at once"},
		{"claude-code", `echo '{"type":"user","message":7}'; echo '{"type'; echo out of memory >&2; exit 9`, "exit status 9: out of memory"},
	} {
		abilities, _ := Features(c.runtime)
		o := r.options(abilities.APIs[0], "any")
		o.Command, o.Rules.Default = playing(c.runtime, c.lines), Ask
		talk := r.open(c.runtime, o)
		talk.prompt()
		talk.check(strings.Contains(talk.await(Failed).Text, c.want), c.want)
		talk.check(len(talk.all(ThreadStart)) == len(talk.all(ThreadEnd)) && len(talk.all(ToolStart)) == len(talk.all(ToolEnd)), "an end for all that has begun")
		if _, open := <-talk.Events(); open || talk.Prompt(t.Context(), Input{Text: "again"}) == nil {
			t.Errorf("%s goes on after %q", c.runtime, c.want)
		}
	}
	o := r.options(Messages, "any")
	o.Command = []string{"no-such-harness"}
	if _, err := Open(t.Context(), "claude-code", r, o); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a missing program gave %v", err)
	}
}

func TestAStreamEndsWhatAHarnessLeavesOpen(t *testing.T) {
	t.Parallel()
	s := newStream()
	defer s.close()
	must(t, s.emit(Event{Kind: Text, Text: "before the turn"}))
	must(t, s.begin())
	for _, e := range []Event{
		{Kind: ThreadStart, Thread: "a"},
		{Kind: ThreadStart, Thread: "b", Parent: "a"},
		{Kind: ToolStart, Thread: "b", Call: Call{ID: "1", Name: "deep", Input: []byte(`"text"`)}},
		{Kind: ToolStart, Thread: "unknown", Call: Call{ID: "2", Name: "stray"}},
		{Kind: ToolEnd, Call: Call{ID: "unknown"}, State: spec.Success},
		{Kind: Text, Thread: "unknown", Text: "lost"},
		{Kind: Text, Text: "x" + strings.Repeat("é", longestText)},
		{Kind: TurnEnd, Stop: StopDone},
	} {
		must(t, s.emit(e))
	}
	var got []string
	for e := range s.Events() {
		if got = append(got, fmt.Sprintf("%s/%s/%s/%s", e.Kind, e.Thread, e.Call.Input, e.State)); e.Kind == TurnEnd {
			break
		} else if e.Kind == Text && (len(e.Text) > longestText+5 || !strings.HasSuffix(e.Text, "é[cut]")) {
			t.Errorf("a long text has %d bytes", len(e.Text))
		}
	}
	const want = `thread_start/a// thread_start/b// tool_start/b/{"input":"text"}/ tool_start//{}/ text/// ` +
		`tool_end/b/{"input":"text"}/error thread_end/b// thread_end/a// tool_end//{}/error turn_end///`
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}
