//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"
)

// measureMCP times a warm exec of /bin/true over stdio, from the request's first
// byte to the result's last. It writes the messages itself, to count no client's work.
func measureMCP(l *lab) (lines []line, err error) {
	dir, err := l.repository("mcp")
	if err != nil {
		return nil, err
	}
	server := l.command(dir, l.paddock, "mcp", "--allow", allowedHost)
	server.Stderr = os.Stderr
	in, inErr := server.StdinPipe()
	out, outErr := server.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, in.Close(), server.Wait()) }()

	replies, id := bufio.NewReader(out), 0
	request := func(method, params, want string) error {
		id++
		if _, err := fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params); err != nil {
			return err
		}
		reply, err := replies.ReadBytes('\n')
		if err == nil && !bytes.Contains(reply, []byte(want)) {
			err = fmt.Errorf("%s gave %.500q", method, reply)
		}
		return err
	}
	// Real clients can be asked for approvals, which costs more.
	const hello = `{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"bench","version":"1"}}`
	if err := request("initialize", hello, `"result"`); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`); err != nil {
		return nil, err
	}
	overMCP := func() (float64, error) {
		began := time.Now()
		err := request("tools/call", `{"name":"exec","arguments":{"executable":"/bin/true"}}`, `"state":"success"`)
		return millisecondsSince(began), err
	}
	got, err := l.medians(500, overMCP, l.timed(dir, "/bin/true"))
	if err != nil {
		return nil, err
	}
	return []line{line{what: "Warm exec over MCP", peer: "a bare process", unit: "ms", ours: got[0], theirs: got[1]}.atMost(5)}, nil
}
