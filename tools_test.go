package paddock_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock"
)

func ExampleSandbox_Call() {
	ctx := context.Background()
	box := startExample(ctx)
	defer box.Close()

	// A model chooses among paddock.Tools(), and its arguments are passed on as they are.
	for _, use := range []struct{ tool, args string }{
		{"write", `{"file_path": "/tmp/greeting", "content": "hello\n"}`},
		{"bash", `{"command": "cat /tmp/greeting; exit 3"}`},
	} {
		result, err := box.Call(ctx, use.tool, json.RawMessage(use.args))
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(use.tool, result.State)
		if result.State != "success" {
			fmt.Println(result.Text)
		}
	}
	// Output:
	// write success
	// bash exit_nonzero
	// hello
	// [exit status 3]
}

func TestEveryToolCanBeCalled(t *testing.T) {
	box := start(t)
	for _, tool := range paddock.Tools() {
		if !json.Valid(tool.Schema) {
			t.Errorf("%s has the schema %s", tool.Name, tool.Schema)
		}
		result, err := box.Call(t.Context(), tool.Name, map[string]int{"colour": 1})
		if err != nil || result.State != "rejected" || !strings.Contains(result.Text, "colour") {
			t.Errorf("%s with an unknown argument gave %+v (%v)", tool.Name, result, err)
		}
	}
	must(t, box.Close())
	if result, err := box.Call(t.Context(), "jobs", nil); err == nil {
		t.Errorf("a closed sandbox gave %+v", result)
	}
}

func TestCallsInParallelUntilClose(t *testing.T) {
	box := start(t)
	var calls sync.WaitGroup
	check := func(want paddock.State, tool, args string) {
		calls.Go(func() {
			if result, err := box.Call(t.Context(), tool, json.RawMessage(args)); err != nil || result.State != want {
				t.Errorf("%s gave %+v (%v), want %s", args, result, err, want)
			}
		})
	}
	for range 4 {
		check("success", "bash", `{"command": "seq 50000", "persistent": true}`)
		check("exit_nonzero", "bash", `{"command": "exit 1", "persistent": true}`)
		check("success", "bash", `{"command": "seq 50000", "background": true}`)
		check("success", "bash", `{"command": "sleep 999", "background": true}`)
		check("success", "jobs", `{"action": "list"}`)
		check("error", "read", `{"file_path": "absent"}`)
	}
	calls.Wait()
	check("interrupted", "bash", `{"command": "touch begun; sleep 999", "persistent": true}`)
	eventually(t, "it has begun", func() bool {
		_, err := os.Stat(filepath.Join(box.Workspace(), "begun"))
		return err == nil
	})
	must(t, box.Close())
	calls.Wait()
}

func BenchmarkCall(b *testing.B) {
	box := startExample(b.Context())
	defer box.Close()
	for b.Loop() {
		if result, err := box.Call(b.Context(), "exec", json.RawMessage(`{"executable":"/bin/true"}`)); err != nil || result.State != "success" {
			b.Fatal(result, err)
		}
	}
}
