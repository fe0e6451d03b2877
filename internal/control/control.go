// Package control is the API that a running sandbox serves on a Unix socket in
// its private directory.
//
// A connection carries one call. The client sends one line of JSON,
// {"version":1,"method":"…","params":{…}}, and the server answers with one line,
// {"result":…} or {"error":"…"}. A few methods then go on using the connection.
package control

import (
	"bufio"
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

// Stream is a result after which the connection stays open, for Run.
type Stream struct {
	Result any
	Run    func(*net.UnixConn)
}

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
	path := SocketPath(dir)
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
	s := &Server{path: SocketPath(dir), methods: methods}
	Clear(dir)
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
	line, _ := bufio.NewReader(io.LimitReader(conn, maxLine)).ReadBytes('\n')
	if err := json.Unmarshal(line, &r); err != nil {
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
		if stream, ok := result.(Stream); ok && err == nil {
			respond(conn, stream.Result, nil)
			stream.Run(conn)
			return
		}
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

// HasSocket reports whether a supervisor serves in dir, or was killed while it did.
func HasSocket(dir string) bool {
	_, err := os.Lstat(SocketPath(dir))
	return err == nil
}

// Clear removes the socket of a supervisor that was killed. The caller holds the lock.
func Clear(dir string) { _ = os.Remove(SocketPath(dir)) }

// SocketPath is where the sandbox in dir serves.
func SocketPath(dir string) string { return filepath.Join(dir, socketName) }
