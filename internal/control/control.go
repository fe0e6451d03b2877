// Package control is the API that a running sandbox serves on a Unix socket in
// its private directory.
//
// A connection carries one call. The client sends one line of JSON,
// {"version":1,"method":"…","params":{…}}, and the server answers with one line,
// {"result":…} or {"error":"…"}.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"
)

// Version is the API's. A server answers every version up to its own.
const Version = 1

const (
	socketName = "control.sock"
	maxLine    = 16 << 20
)

// ErrNotServing reports that no supervisor listens.
var ErrNotServing = errors.New("the sandbox is not running")

type request struct {
	Version int             `json:"version"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params,omitempty"`
}

type reply struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// Handler answers one method.
type Handler func(params json.RawMessage) (result any, err error)

// Method makes a Handler of a function with typed parameters.
func Method[P, R any](f func(P) (R, error)) Handler {
	return func(raw json.RawMessage) (any, error) {
		var params P
		if len(raw) > 0 {
			if err := json.Unmarshal(raw, &params); err != nil {
				return nil, fmt.Errorf("bad parameters: %w", err)
			}
		}
		return f(params)
	}
}

// Server serves one sandbox's API.
type Server struct {
	listener *net.UnixListener
	path     string
	methods  map[string]Handler
	serving  sync.WaitGroup
}

// withSocket gives use a path for the socket in dir. A socket's address holds
// only about 100 bytes, so a long one goes through a descriptor of dir.
func withSocket(dir string, use func(path string) error) error {
	path := filepath.Join(dir, socketName)
	if len(path) < 100 || runtime.GOOS != "linux" {
		return use(path)
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", handle.Fd(), socketName))
}

// Serve starts serving in a directory that only the user can enter, and whose
// lock the caller holds.
func Serve(dir string, methods map[string]Handler) (*Server, error) {
	s := &Server{path: filepath.Join(dir, socketName), methods: methods}
	_ = os.Remove(s.path) // left by a supervisor that was killed
	err := withSocket(dir, func(path string) (err error) {
		s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket in %s: %w\nset XDG_STATE_HOME to a directory on a local disk", dir, err)
	}
	s.listener.SetUnlinkOnClose(false)
	s.serving.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, for now
			continue
		}
		go s.answer(conn)
	}
}

func (s *Server) answer(conn *net.UnixConn) {
	defer conn.Close()
	var r request
	if err := json.NewDecoder(io.LimitReader(conn, maxLine)).Decode(&r); err != nil {
		respond(conn, nil, fmt.Errorf("the request is not a line of JSON: %w", err))
		return
	}
	switch handler := s.methods[r.Method]; {
	case r.Version < 1 || r.Version > Version:
		respond(conn, nil, fmt.Errorf("this sandbox serves version %d of the control API, not %d\nrestart it with the newer paddock", Version, r.Version))
	case handler == nil:
		respond(conn, nil, fmt.Errorf("this sandbox has no method %q\nrestart it with the newer paddock", r.Method))
	default:
		result, err := handler(r.Params)
		respond(conn, result, err)
	}
}

func respond(conn net.Conn, result any, err error) {
	var r reply
	if err == nil {
		r.Result, err = json.Marshal(result)
	}
	if err != nil {
		r.Error = err.Error()
	}
	_ = json.NewEncoder(conn).Encode(r) // a client that has gone needs no answer
}

// Close stops taking calls.
func (s *Server) Close() {
	_ = os.Remove(s.path)
	_ = s.listener.Close()
	s.serving.Wait()
}

// Call calls a method of the sandbox in dir. result may be nil.
func Call(ctx context.Context, dir, method string, params, result any) error {
	var conn net.Conn
	err := withSocket(dir, func(path string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrNotServing, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	raw, err := json.Marshal(params)
	if err == nil {
		err = json.NewEncoder(conn).Encode(request{Version, method, raw})
	}
	var r reply
	if err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("the sandbox did not answer: %w", ctx.Err())
	case err != nil:
		return fmt.Errorf("%w (%w)", ErrNotServing, err)
	case r.Error != "":
		return errors.New(r.Error)
	case result == nil:
		return nil
	}
	return json.Unmarshal(r.Result, result)
}
