package supervisor

import (
	"encoding/json"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/workspace"
)

const holdWithin = 15 * time.Second

// holders are the clients that a sandbox lasts for. The kernel closes the connection
// of one that is killed, so no sandbox is left behind.
type holders struct {
	mu sync.Mutex
	// conns says of each whether it has kept up with its messages.
	conns map[net.Conn]bool
	// forget is HoldParams.Forget, once the last one has let go.
	forget atomic.Bool
}

func (h *holders) add(conn net.Conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.conns == nil {
		h.conns = map[net.Conn]bool{}
	}
	h.conns[conn] = true
}

func (h *holders) remove(conn net.Conn) (last bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, conn)
	return len(h.conns) == 0
}

// tell reports whether any holder has taken a message.
func (h *holders) tell(message string) (told bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for conn, reads := range h.conns {
		// The guard may be the one who waits.
		patience := time.Millisecond
		if reads {
			patience = time.Second
		}
		_ = conn.SetWriteDeadline(time.Now().Add(patience)) // if it fails, so does the write
		h.conns[conn] = json.NewEncoder(conn).Encode(api.Notice{Notice: message}) == nil
		told = told || h.conns[conn]
	}
	return told
}

// expectHolder covers a client that is killed between its paddock up and its hold.
func (s *Supervisor) expectHolder() {
	time.AfterFunc(holdWithin, func() {
		s.holders.mu.Lock()
		came := s.holders.conns != nil
		s.holders.mu.Unlock()
		if !came {
			s.holders.forget.Store(true)
			s.Stop(fmt.Errorf("%w, because nothing has come to hold it", ErrStopped))
		}
	})
}

func (s *Supervisor) hold(p api.HoldParams) (control.Stream, error) {
	status, err := s.status(nothing{})
	return control.Stream{Result: status, Run: func(conn *net.UnixConn) {
		s.holders.add(conn)
		for _, notice := range s.claim.TakeNotices() {
			s.host.Notify(notice)
		}
		select {
		case <-closed(conn):
		case <-s.done:
		}
		// A client that has closed only its half sees the connection end once the name is free.
		if s.holders.remove(conn) && !s.ending.Load() {
			s.holders.forget.Store(p.Forget)
			s.Stop(fmt.Errorf("%w, because the program that held it let go", ErrStopped))
		}
	}}, err
}

// forgetIfBare makes an ended run of a held sandbox that has nothing to resume.
func (s *Supervisor) forgetIfBare() {
	record, _ := s.liveState()
	if !s.holders.forget.Load() || len(record.Live) > 0 || workspace.Kept(s.claim.WorkDir()) || image.IsKept(s.claim.Dir) {
		return
	}
	record.Lasting, record.Settings = false, nil
	_ = s.claim.Save(record, false) // or else it stays listed
	s.Registry().TrimSometimes()
}
