package native

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native/clone"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

type instance struct {
	conn link.Conn
	path string
	// binary is the program that the guest runs, even if an upgrade replaces it.
	binary *os.File
	// log is where the guest writes if it crashes.
	log *os.File

	// mu keeps Stop from closing pidfd under a Restore.
	mu      sync.RWMutex
	pid     int
	pidfd   int
	stopped bool
	crash   string
}

// Start starts the guest, which builds its network while the plan is being made.
func (b Backend) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	i, err := b.spawn()
	if err != nil {
		return nil, err
	}
	p, err := awaitPlan()
	if err == nil {
		var sockets []plan.Cover
		sockets, err = coverHostSockets(p)
		p.Covers = slices.Concat(p.Covers, sockets)
	}
	if err != nil {
		i.Stop()
		return nil, err
	}
	if err := i.conn.Send(0, &link.Mount{Plan: p}); err != nil {
		return nil, i.Explain(fmt.Errorf("send the guest its plan: %w", err))
	}
	return i, nil
}

func (b Backend) spawn() (*instance, error) {
	g, ok := b.takeSpare()
	if !ok {
		var err error
		if g, err = clone.Start(b.Guest); err != nil {
			return nil, diagnose(fmt.Errorf("cannot create the sandbox's namespaces: %w", err), err)
		}
	}
	return b.adopt(g)
}

func (b Backend) adopt(g clone.Guest) (*instance, error) {
	i := &instance{path: b.Guest, pid: g.PID, pidfd: g.PidFD, log: os.NewFile(uintptr(g.Log), "log")}
	var linkErr, binaryErr error
	i.conn, linkErr = link.Open(os.NewFile(uintptr(g.Link), "link"), link.FromGuest)
	i.binary, binaryErr = os.OpenFile(b.Guest, unix.O_PATH, 0)
	if err := errors.Join(linkErr, binaryErr); err != nil {
		i.Stop()
		return nil, fmt.Errorf("cannot start the guest: %w\nrun paddock doctor", err)
	}
	return i, nil
}

func (b Backend) takeSpare() (g clone.Guest, ok bool) {
	if b.Spare != nil {
		g, ok = <-b.Spare
	}
	return g, ok
}

// Close ends a spare guest that nothing has used, as the program exits.
func (b Backend) Close() {
	if g, ok := b.takeSpare(); ok {
		_ = unix.Kill(g.PID, unix.SIGKILL)
		wait(g.PID)
	}
}

func (i *instance) Link() link.Conn { return i.conn }

func (i *instance) Stop() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stopped {
		return
	}
	i.stopped = true
	// The ID is still ours, because nobody else waits for this child. The wait
	// for PID 1 returns only when its whole namespace is empty.
	_ = unix.Kill(i.pid, unix.SIGKILL)
	wait(i.pid)
	said, _ := io.ReadAll(io.LimitReader(i.log, 4096))
	passOnRaces(said)
	i.crash, _, _ = strings.Cut(strings.TrimPrefix(string(said), "paddock: "), "\n")
	i.release()
}

func wait(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

func (i *instance) release() {
	if i.conn != nil {
		_ = i.conn.Close()
	}
	_ = unix.Close(i.pidfd)
	_ = i.log.Close()
	_ = i.binary.Close()
}

func (i *instance) Explain(err error) error {
	i.Stop()
	var failed *link.Failed
	if !errors.As(err, &failed) {
		if i.crash != "" {
			err = fmt.Errorf("%w: %s", err, text.Escape(i.crash))
		}
		return fmt.Errorf("%w\ncheck that %s is the paddock binary of the same release, and run paddock doctor", err, text.Escape(i.path))
	}
	// An errno crosses the link as text.
	for _, errno := range []unix.Errno{unix.EPERM, unix.EACCES, unix.ENOSYS} {
		if strings.HasSuffix(failed.Reason, errno.Error()) && !strings.HasPrefix(failed.Reason, "show ") && !strings.HasPrefix(failed.Reason, "guard ") {
			return diagnose(err, errno)
		}
	}
	return fmt.Errorf("%w\ncheck the rule that names the path, or run paddock doctor", err)
}
