package conformance

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/tools/spec"
)

func (w *world) writePicture(name string) []byte {
	var picture bytes.Buffer
	must(w.t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write(name, picture.String())
	return picture.Bytes()
}

func TestMCPDescribesItsToolsInEveryVersion(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", withSessions, sessionless} {
		t.Run(version, func(t *testing.T) {
			w := newWorld(t, hostSide)
			c := w.mcp(mcpWay{version: version}, nil, "--allow", "a.test")
			if got := c.InitializeResult().Instructions; !strings.Contains(got, "a.test") || !strings.Contains(got, w.workspace) {
				t.Errorf("the instructions lack the host or the workspace:\n%s", got)
			}
			list, err := c.ListTools(t.Context(), nil)
			must(t, err)
			hints := map[string]*mcp.ToolAnnotations{}
			for _, tool := range list.Tools {
				if hints[tool.Name] = tool.Annotations; tool.Annotations.Title == "" || tool.OutputSchema == nil {
					t.Errorf("%s lacks a title or an output schema", tool.Name)
				}
			}
			if h := hints["read"]; !h.ReadOnlyHint || !h.IdempotentHint || *h.DestructiveHint || *h.OpenWorldHint {
				t.Errorf("read has the hints %+v", h)
			}
			if h := hints["bash"]; h.ReadOnlyHint || h.IdempotentHint || !*h.DestructiveHint || !*h.OpenWorldHint {
				t.Errorf("bash has the hints %+v", h)
			}
			c.gives(bashCall("echo $PADDOCK_SANDBOX inside"), spec.Success, "1 inside")
		})
	}
}

func TestMCPGivesEachState(t *testing.T) {
	eachMCPWay(t, manyStarts, func(w *world, way mcpWay) {
		picture := w.writePicture("dot.png")
		c := w.mcp(way, nil)
		c.gives(&mcp.CallToolParams{Name: "write", Arguments: mcpArgs{"file_path": "note", "content": "kept"}}, spec.Success)
		w.holds("note", "kept")
		c.gives(bashCall("echo error: timeout"), spec.Success, "error: timeout")
		if r := c.gives(bashCall("exit 3"), spec.ExitNonzero); r.ExitCode == nil || *r.ExitCode != 3 {
			w.t.Errorf("got %+v, want the exit code 3", r)
		}
		c.gives(bashCall("kill -KILL $$"), spec.Signal, "SIGKILL")
		c.gives(&mcp.CallToolParams{Name: "bash", Arguments: mcpArgs{"command": "sleep 1000", "timeout_ms": 50}}, spec.Timeout)
		c.gives(&mcp.CallToolParams{Name: "read", Arguments: mcpArgs{"file_path": "missing"}}, spec.Error, "missing")
		c.gives(&mcp.CallToolParams{Name: "bash", Arguments: mcpArgs{"command": 7}}, spec.Rejected, "command")
		c.gives(&mcp.CallToolParams{Name: "bash"}, spec.Rejected, "command")

		got, err := c.CallTool(w.t.Context(), &mcp.CallToolParams{Name: "read", Arguments: mcpArgs{"file_path": "dot.png"}})
		must(w.t, err)
		if shown, _ := got.Content[len(got.Content)-1].(*mcp.ImageContent); shown == nil || shown.MIMEType != "image/png" || !bytes.Equal(shown.Data, picture) {
			w.t.Errorf("got %+v, want the picture", got.Content)
		}

		wait := c.longCall(w.t.Context())
		c.server.signal(syscall.SIGTERM)
		c.ends(wait, spec.Interrupted)
		c.server.wait().ok()
	})
}

func TestMCPCancellation(t *testing.T) {
	eachMCPWay(t, manyStarts, func(w *world, way mcpWay) {
		c := w.mcp(way, nil, "--name", "box")
		ctx, cancel := context.WithCancel(w.t.Context())
		c.longCall(ctx)
		cancel()
		w.recorded("box", spec.Cancelled)
		c.gives(bashCall("! grep -sx sleep /proc/[0-9]*/comm"), spec.Success)
	})
}

func TestMCPProgress(t *testing.T) {
	eachMCPWay(t, hostSide, func(w *world, way mcpWay) {
		var heard atomic.Bool
		c := w.mcp(way, &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
			if p := req.Params; p.ProgressToken == "mine" && p.Progress > 0 && strings.Contains(p.Message, "halfway") {
				heard.Store(true)
			}
		}})
		params := bashCall("echo halfway; until [ -e go-on ]; do sleep 0.02; done")
		params.SetProgressToken("mine")
		wait := c.begin(w.t.Context(), params)
		eventually(w.t, "the client hears of progress", heard.Load)
		w.write("go-on", "")
		c.ends(wait, spec.Success, "halfway")
	})
}

func TestMCPFreshSandboxEndsWithItsInput(t *testing.T) {
	w := newWorld(t, anyShare)
	c := w.mcp(mcpWay{version: withSessions}, nil, "--name", "box")
	c.longCall(t.Context())
	w.in("box", "true").ok()
	must(t, c.server.stdin.Close())
	c.server.wait().ok().silent()
	w.in("box", "true").exits(125)
	w.recorded("box", spec.Interrupted)
}

func TestMCPEndsAtItsTimeLimit(t *testing.T) {
	w := newWorld(t, detail)
	w.launch(w.paddock("mcp", "--http", "--time", "1s")).wait().exits(124).says("time limit")
}

func TestMCPLeavesANamedSandboxRunning(t *testing.T) {
	w := newWorld(t, hostSide)
	w.up("dev").ok()
	c := w.mcp(mcpWay{version: withSessions}, nil, "dev")
	c.gives(bashCall("echo kept >/tmp/note"), spec.Success)
	c.longCall(t.Context())
	must(t, c.server.stdin.Close())
	c.server.wait().ok()
	w.recorded("dev", spec.Interrupted)
	w.in("dev", "cat /tmp/note; rm begun").ok().prints("kept\n")

	c = w.mcp(mcpWay{version: withSessions}, nil, "dev")
	wait := c.longCall(t.Context())
	w.cli("stop", "dev").ok()
	c.ends(wait, spec.Interrupted)
	c.server.wait().exits(125).says("has ended", "paddock logs dev")
	w.cli("mcp", "dev").exits(125).prints("").says("paddock up dev")
}

func TestMCPSaysWhyItCannotStart(t *testing.T) {
	w := newWorld(t, hostSide)
	for args, want := range map[string]string{
		"dev --allow a.test": "already has", "a b": "at most", "-- server": "paddock run", "--token-file f": "--http",
		"--http 0.0.0.0:0": "loopback", "--http :0": "loopback", "--http=a.test:80": "loopback", "-C missing": "full path",
	} {
		w.cli(strings.Fields("mcp " + args)...).exits(125).prints("").says(want)
	}
	for _, w.dir = range []string{"/", w.home} {
		w.cli("mcp").exits(125).prints("").says("add -C")
	}
	w.mcp(mcpWay{version: withSessions}, nil, "-C", w.workspace).gives(bashCall("pwd"), spec.Success, w.workspace)
}
