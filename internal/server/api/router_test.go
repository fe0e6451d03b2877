package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// openDoor takes any key as the name of a workspace.
type openDoor struct{ revoked context.Context }

func (openDoor) Authenticate(_ context.Context, key string) (Caller, error) {
	return Caller{Workspace: key, Role: Admin}, nil
}

func (openDoor) AuthenticateBrowser(context.Context, string, []string) (Caller, error) {
	return Caller{}, errors.ErrUnsupported
}

func (d openDoor) WhileValid(ctx context.Context, _ string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(d.revoked, cancel)
	return ctx, cancel
}

// pipeSite serves a router over pipes, so that a test's clock can be a fake one.
type pipeSite struct {
	*Router
	t      *testing.T
	conns  chan net.Conn
	revoke func()
	// ended gets the time at which each flood has failed.
	ended chan time.Time
}

func (s *pipeSite) Accept() (net.Conn, error) {
	if conn, ok := <-s.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (s *pipeSite) Close() error   { close(s.conns); return nil }
func (s *pipeSite) Addr() net.Addr { return &net.TCPAddr{} }

func withPipeSite(t *testing.T, test func(*testing.T, *pipeSite)) {
	synctest.Test(t, func(t *testing.T) {
		revoked, revoke := context.WithCancel(t.Context())
		s := &pipeSite{t: t, conns: make(chan net.Conn), revoke: revoke, ended: make(chan time.Time, 1)}
		s.Router = &Router{Keys: openDoor{revoked}, Log: slog.New(slog.DiscardHandler), MostRequests: 4, Stopping: t.Context()}
		raw := func(f Raw) func(*Request) (any, error) { return func(*Request) (any, error) { return f, nil } }
		mux := http.NewServeMux()
		s.Mount(mux, []Route{
			{Method: "POST", Path: "/upload", In: Form{}, Handle: func(r *Request) (any, error) { return io.Copy(io.Discard, r.HTTP.Body) }},
			{Method: "GET", Path: "/panic", Handle: func(*Request) (any, error) { panic("a bug") }},
			{Method: "GET", Path: "/full", Handle: func(*Request) (any, error) { return nil, fmt.Errorf("write /data/private: %w", syscall.ENOSPC) }},
			{Method: "GET", Path: "/half", Handle: raw(func(_ context.Context, out http.ResponseWriter) error {
				_, _ = out.Write(make([]byte, 1<<16))
				return errors.New("the disk has failed")
			})},
			{Method: "GET", Path: "/stream", Handle: raw(func(ctx context.Context, out http.ResponseWriter) error {
				out.Header().Set("Content-Type", "text/event-stream")
				_ = http.NewResponseController(out).Flush()
				<-ctx.Done()
				_, _ = io.WriteString(out, "the end")
				return nil
			})},
			{Method: "GET", Path: "/flood", Handle: raw(func(_ context.Context, out http.ResponseWriter) (err error) {
				for err == nil {
					_, err = out.Write(make([]byte, 1<<20))
				}
				s.ended <- time.Now()
				return nil
			})},
		})
		web := &http.Server{Handler: mux}
		var serving sync.WaitGroup
		serving.Go(func() { _ = web.Serve(s) })
		test(t, s)
		_ = web.Close()
		serving.Wait()
		time.Sleep(time.Minute) // for net/http's own timers
	})
}

// send sends a request's head.
func (s *pipeSite) send(request, key string, length int) net.Conn {
	ours, theirs := net.Pipe()
	s.conns <- theirs
	_, _ = fmt.Fprintf(ours, "%s HTTP/1.1\r\nHost: a\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n", request, key, length)
	synctest.Wait()
	return ours
}

func (s *pipeSite) answer(conn net.Conn, status int) io.Reader {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil || response.StatusCode != status {
		s.t.Fatalf("got %+v, %v; want %d", response, err, status)
	}
	return response.Body
}

func TestOnlyASlowBodyIsStopped(t *testing.T) {
	for _, c := range []struct {
		name, key    string
		each, status int
		within       time.Duration
	}{
		{"steady", "a", 8 << 10, 200, 401 * time.Second},
		{"a trickle", "a", 1, 500, 31 * time.Second},
		{"a trickle with no key", "", 1, 401, 31 * time.Second},
	} {
		withPipeSite(t, func(t *testing.T, s *pipeSite) {
			began, conn := time.Now(), s.send("POST /upload", c.key, 400*c.each)
			defer conn.Close()
			go func() {
				for range 400 {
					if _, err := conn.Write(make([]byte, c.each)); err != nil {
						return
					}
					time.Sleep(time.Second)
				}
			}()
			if s.answer(conn, c.status); time.Since(began) > c.within {
				t.Errorf("%s: took %v", c.name, time.Since(began))
			}
		})
	}
}

func TestAQuietStreamLastsUntilItsKeyIsRevoked(t *testing.T) {
	withPipeSite(t, func(t *testing.T, s *pipeSite) {
		stream, began := s.answer(s.send("GET /stream", "a", 0), 200), time.Now()
		time.AfterFunc(time.Hour, s.revoke)
		if rest, err := io.ReadAll(stream); string(rest) != "the end" || err != nil || time.Since(began) != time.Hour {
			t.Errorf("got %q, %v after %v", rest, err, time.Since(began))
		}
	})
}

func TestAClientThatTakesNothingIsDropped(t *testing.T) {
	withPipeSite(t, func(t *testing.T, s *pipeSite) {
		began := time.Now()
		s.send("GET /flood", "a", 0)
		if took := (<-s.ended).Sub(began); took != 30*time.Second {
			t.Errorf("took %v", took)
		}
		began = time.Now()
		s.send("GET /flood", "a", 0)
		s.revoke()
		if took := (<-s.ended).Sub(began); took > time.Second/2 {
			t.Errorf("took %v after its key was revoked", took)
		}
	})
}

func TestRequestsInFlightAreBoundedAndStreamsAreNot(t *testing.T) {
	withPipeSite(t, func(_ *testing.T, s *pipeSite) {
		for range 5 {
			s.answer(s.send("GET /stream", "a", 0), 200)
		}
		held := s.send("POST /upload", "a", 1)
		s.send("POST /upload", "a", 1)
		s.answer(s.send("POST /upload", "a", 0), 429)
		s.answer(s.send("POST /upload", "b", 0), 200)
		s.send("POST /upload", "b", 1)
		s.send("POST /upload", "b", 1)
		s.answer(s.send("POST /upload", "c", 0), 429)
		_ = held.Close()
		synctest.Wait()
		s.answer(s.send("POST /upload", "a", 0), 200)
	})
}

func TestAStoppingServerTakesNoChange(t *testing.T) {
	withPipeSite(t, func(_ *testing.T, s *pipeSite) {
		s.answer(s.send("POST /upload", "a", 0), 200)
		s.Drain()
		s.answer(s.send("POST /upload", "a", 0), 503)
		s.answer(s.send("GET /stream", "a", 0), 200)
	})
}

func TestAFailureNeverPassesForAnAnswer(t *testing.T) {
	withPipeSite(t, func(t *testing.T, s *pipeSite) {
		if body, _ := io.ReadAll(s.answer(s.send("GET /panic", "a", 0), 500)); !strings.Contains(string(body), "req_") || strings.Contains(string(body), "a bug") {
			t.Errorf("got %s", body)
		}
		if _, err := io.ReadAll(s.answer(s.send("GET /half", "a", 0), 200)); err == nil {
			t.Error("half a download has ended cleanly")
		}
	})
}

func TestAFullDiskIsNamedWithoutItsPath(t *testing.T) {
	withPipeSite(t, func(t *testing.T, s *pipeSite) {
		body, err := io.ReadAll(s.answer(s.send("GET /full", "a", 0), 500))
		if got := string(body); err != nil || !strings.Contains(got, "disk is full") || strings.Contains(got, "private") {
			t.Errorf("got %s (%v)", got, err)
		}
	})
}
