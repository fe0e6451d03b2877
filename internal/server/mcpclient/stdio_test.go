package mcpclient

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/wire"
)

// pretender is a Process whose program is a function of the test's.
type pretender struct {
	net.Conn
	done  chan struct{}
	ended sync.Once
}

func (p *pretender) Done() <-chan struct{} { return p.done }
func (p *pretender) Wait() error           { return nil }
func (p *pretender) Stderr() string        { return "last words" }
func (p *pretender) Stale() bool           { return false }

func (p *pretender) Close() error {
	p.ended.Do(func() { close(p.done) })
	return p.Conn.Close()
}

func TestAStdioServerThatMisbehavesIsKilled(t *testing.T) {
	t.Parallel()
	repeat := func(line string) func(net.Conn) {
		return func(pipes net.Conn) {
			go func() { _, _ = io.Copy(io.Discard, pipes) }()
			for err := error(nil); err == nil; {
				_, err = io.WriteString(pipes, line)
			}
		}
	}
	for want, program := range map[string]func(net.Conn){
		"": func(pipes net.Conn) {
			_ = echoServer(0).Run(t.Context(), &mcp.IOTransport{Reader: pipes, Writer: pipes})
		},
		"only JSON-RPC messages": repeat("Listening on stdio\n"),
		"at most 8 MiB":          repeat(`["` + strings.Repeat("a", 1<<20) + `",`),
		"more than 10000":        repeat(`{"jsonrpc":"2.0","id":"nobody","result":{}}` + "\n"),
		"does not read":          func(net.Conn) {},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			ours, theirs := net.Pipe()
			process := &pretender{Conn: ours, done: make(chan struct{})}
			go program(theirs)
			c := New([]wire.MCPServer{{Type: wire.StdioServer, Name: "docs"}}, direct, nil)
			c.StartWith(func(context.Context, wire.MCPServer) (Process, error) { return process, nil })
			result, failure := c.Call(t.Context(), "docs", "echo", json.RawMessage(`{"a":1}`))
			if want == "" {
				if c.Close(); failure != nil || result.Content[0].Text != `{"a":1}` {
					t.Errorf("got %+v, %+v", result, failure)
				}
			} else if failure == nil || !strings.Contains(failure.Message, want) || !strings.HasSuffix(failure.Message, "last words") {
				t.Errorf("got %+v", failure)
			}
			<-process.done
		})
	}
}
