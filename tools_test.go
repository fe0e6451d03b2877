package paddock_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"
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
			log.Fatal(err)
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

func BenchmarkCall(b *testing.B) {
	box := startExample(b.Context())
	defer box.Close()
	for b.Loop() {
		if result, err := box.Call(b.Context(), "exec", json.RawMessage(`{"executable":"/bin/true"}`)); err != nil || result.State != "success" {
			b.Fatal(result, err)
		}
	}
}
