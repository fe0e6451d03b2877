package native

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
	unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// setupCapabilities hold only in the new user namespace, and only until the
// guest has confined itself.
var setupCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_SETPCAP,
	unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE,
}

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
	i := b.Spare.take()
	if i == nil {
		var err error
		if i, err = b.spawn(); err != nil {
			return nil, err
		}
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

func (b Backend) spawn() (_ *instance, err error) {
	i := &instance{path: b.Guest, pidfd: -1}
	defer func() {
		if err != nil {
			i.release()
		}
	}()
	var theirs, log *os.File
	if i.conn, theirs, err = link.Pair(link.FromGuest); err != nil {
		return nil, err
	}
	defer theirs.Close()
	if i.log, log, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer log.Close()
	if i.binary, err = os.OpenFile(b.Guest, unix.O_PATH, 0); err != nil {
		return nil, fmt.Errorf("find the guest program: %w", err)
	}
	uid, gid := os.Geteuid(), os.Getegid()
	i.pid, err = syscall.ForkExec(b.Guest, []string{"paddock", guest.RoleInit}, &syscall.ProcAttr{
		// No environment, and no descriptor that leads to the user's terminal.
		Dir:   "/",
		Files: []uintptr{log.Fd(), log.Fd(), log.Fd(), theirs.Fd()},
		Sys: &syscall.SysProcAttr{
			Cloneflags:  namespaces,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
			AmbientCaps: setupCapabilities,
			Setsid:      true,
			PidFD:       &i.pidfd,
		},
	})
	if err != nil {
		return nil, diagnose(fmt.Errorf("cannot create the sandbox's namespaces: %w", err), err)
	}
	return i, nil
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
	if i.pidfd >= 0 {
		_ = unix.Close(i.pidfd)
	}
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
