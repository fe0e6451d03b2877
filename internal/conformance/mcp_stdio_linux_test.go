package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/tools/spec"
)

// rawMCP is a client that writes its own lines, and need not wait for answers.
type rawMCP struct {
	w       *world
	server  *process
	out     *json.Decoder
	meta    mcpArgs
	last    int
	answers map[int]rawAnswer
}

type rawAnswer struct {
	ID     int
	Error  *jsonrpc.Error
	Result struct{ StructuredContent spec.Result }
}

func (w *world) rawMCP(version string) *rawMCP {
	server, transport := w.pipeTo("mcp", "--name", "box")
	pipes, _ := transport.(*mcp.IOTransport)
	c := &rawMCP{w: w, server: server, out: json.NewDecoder(pipes.Reader), meta: mcpArgs{}, answers: map[int]rawAnswer{}}
	if version == sessionless {
		c.meta = mcpArgs{"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": mcpArgs{}}
		return c
	}
	c.answer(c.request("initialize", mcpArgs{"protocolVersion": version, "capabilities": mcpArgs{}, "clientInfo": mcpArgs{"name": "test", "version": "1"}}))
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *rawMCP) send(line string) {
	_, err := io.WriteString(c.server.stdin, line+"\n")
	must(c.w.t, err)
}

func (c *rawMCP) request(method string, params mcpArgs) int {
	c.last++
	line, err := json.Marshal(mcpArgs{"jsonrpc": "2.0", "id": c.last, "method": method, "params": params})
	must(c.w.t, err)
	c.send(string(line))
	return c.last
}

func (c *rawMCP) call(tool string, args mcpArgs) int {
	return c.request("tools/call", mcpArgs{"name": tool, "arguments": args, "_meta": c.meta})
}

func (c *rawMCP) shell(command string) int {
	return c.call("bash", mcpArgs{"command": command, "persistent": true})
}

func (c *rawMCP) cancel(id int) {
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id))
}

// answer waits for the answer to a request. A null id counts as 0.
func (c *rawMCP) answer(id int) rawAnswer {
	c.w.t.Helper()
	for {
		a, ok := c.answers[id]
		if ok {
			delete(c.answers, id)
			return a
		}
		must(c.w.t, c.out.Decode(&a))
		c.answers[a.ID] = a
	}
}

func (c *rawMCP) gives(id int, state spec.State, text string) spec.Result {
	c.w.t.Helper()
	a := c.answer(id)
	r := a.Result.StructuredContent
	if r.State != state || !strings.Contains(r.Text, text) {
		c.w.t.Fatalf("request %d got %+v, want %s with %q", id, a, state, text)
	}
	return r
}

func (c *rawMCP) refuses(id int, code int64) {
	c.w.t.Helper()
	if a := c.answer(id); a.Error == nil || a.Error.Code != code {
		c.w.t.Fatalf("got %+v, want the error %d", a, code)
	}
}

func TestMCPKeepsTheOrderOfCalls(t *testing.T) {
	c := newWorld(t, detail).rawMCP(withSessions)
	var last int64
	for i := range 20 {
		word := fmt.Sprintf("w%d.", i)
		for _, each := range []struct {
			id   int
			text string
		}{
			{c.shell("V=" + word), ""},
			{c.shell("echo $V"), word},
			{c.call("write", mcpArgs{"file_path": "f", "content": word}), ""},
			{c.call("edit", mcpArgs{"file_path": "f", "old_string": word, "new_string": "new" + word}), ""},
			{c.call("read", mcpArgs{"file_path": "f"}), "new" + word},
			{c.call("bash", mcpArgs{"command": "true"}), ""},
		} {
			r := c.gives(each.id, spec.Success, each.text)
			if r.ID != last+1 {
				t.Fatalf("call %d follows %d", r.ID, last)
			}
			last = r.ID
		}
	}
}

func TestMCPKeepsTheOrderOfTheREPL(t *testing.T) {
	w := newWorld(t, hostSide)
	w.needNode("node")
	c := w.rawMCP(withSessions)
	c.call("repl", mcpArgs{"code": "var n = 100"})
	first := c.last + 1
	for range 20 {
		c.call("repl", mcpArgs{"code": "++n"})
	}
	for i := range 20 {
		c.gives(first+i, spec.Success, fmt.Sprint(101+i))
	}
}

func TestMCPWaitingCallsHoldUpNoOthers(t *testing.T) {
	w := newWorld(t, hostSide)
	c := w.rawMCP(withSessions)
	first := c.shell("until [ -e go-on ]; do sleep 0.02; done; V=set")
	waiting, third := c.shell("touch ran"), c.shell("echo $V")
	c.refuses(c.call("missing", nil), jsonrpc.CodeInvalidParams)
	c.refuses(c.request("tools/call", mcpArgs{"name": "bash", "requestState": "never given"}), jsonrpc.CodeInvalidParams)
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"ls"}}`, first))
	c.refuses(0, jsonrpc.CodeInvalidRequest)
	c.gives(c.call("bash", mcpArgs{"command": "echo beside"}), spec.Success, "beside")
	c.cancel(waiting)
	c.gives(waiting, spec.Cancelled, "")
	w.write("go-on", "")
	c.gives(third, spec.Success, "set")
	w.lacks("ran")
}

func TestMCPDoesNotAnswerACancelledSessionlessCall(t *testing.T) {
	w := newWorld(t, hostSide)
	c := w.rawMCP(sessionless)
	id := c.call("bash", mcpArgs{"command": "touch begun; sleep 1000"})
	eventually(t, "the command runs", func() bool { return w.exists("begun") })
	c.cancel(id)
	w.recorded("box", spec.Cancelled)
	c.gives(c.shell("echo next"), spec.Success, "next")
	if a, ok := c.answers[id]; ok {
		t.Errorf("got %+v, want no answer", a)
	}
}

func TestMCPOutlivesBadLines(t *testing.T) {
	c := newWorld(t, hostSide).rawMCP(withSessions)
	c.gives(c.shell("V=kept"), spec.Success, "")
	for line, code := range map[string]int64{
		"{bad": jsonrpc.CodeParseError, `{"a":`: jsonrpc.CodeParseError, "{} {}": jsonrpc.CodeParseError,
		"{}": jsonrpc.CodeInvalidRequest, "[]": jsonrpc.CodeInvalidRequest, "\n 7 \r": jsonrpc.CodeInvalidRequest, "null": jsonrpc.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":-1,"method":"ping"` + strings.Repeat(" ", 17<<20) + "}": jsonrpc.CodeInvalidRequest,
	} {
		c.send(line)
		c.refuses(0, code)
		c.gives(c.shell("echo $V"), spec.Success, "kept")
	}
	must(t, c.server.stdin.Close())
	c.server.wait().ok()
}
