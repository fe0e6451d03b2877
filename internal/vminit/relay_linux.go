package vminit

import (
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// relay passes frames between the host side and the guest. The bytes of their files
// are carried here, out of reach of the limits.
type relay struct {
	host, guest link.Conn
	boot        *link.Boot
	// pid is the guest's.
	pid int
}

// run returns when either side has gone.
func (r *relay) run() error {
	ended, times := make(chan error, 2), make(chan time.Time, 1)
	go keepTime(r.host, times)
	go func() { ended <- r.inward(times) }()
	go func() { ended <- r.outward() }()
	return <-ended
}

func (r *relay) inward(times chan<- time.Time) error {
	for {
		frame, err := r.host.Receive()
		if err != nil {
			return err
		}
		switch m := frame.Message.(type) {
		case *link.Clock:
			times <- time.Unix(0, int64(m.UnixNano))
		case *link.Count:
			err = r.host.Send(frame.ID, counts())
		case *link.Limit:
			// The guest's threads are outside the limit, so it need not make them now.
			frame.Message, frame.Files = &link.Limit{Memory: m.Memory}, openScore(r.pid)
			err = pass(r.guest, frame)
		default:
			// A command may open its own streams again, as /dev/stdout.
			for _, file := range frame.Files {
				_ = file.Chown(int(r.boot.UID), int(r.boot.GID))
			}
			err = pass(r.guest, frame)
		}
		if err != nil {
			return err
		}
	}
}

func (r *relay) outward() error {
	for {
		frame, err := r.guest.Receive()
		if err != nil {
			return r.whyEnded(err)
		}
		if _, ok := frame.Message.(*link.Ready); ok {
			if err := applyLimits(r.pid, r.boot); err != nil {
				frame.Message = &link.Failed{Reason: err.Error()}
			}
		}
		if _, ok := frame.Message.(*link.Exited); ok {
			if err := syncLayer(); err != nil {
				return fmt.Errorf("%s: %w", LayerNotWritten, err)
			}
		}
		if err := pass(r.host, frame); err != nil {
			return err
		}
	}
}

// whyEnded waits for a guest whose link has ended. Only the kernel can have killed it.
func (r *relay) whyEnded(err error) error {
	var status unix.WaitStatus
	if errors.Is(err, io.EOF) {
		_, _ = unix.Wait4(r.pid, &status, 0, nil)
	}
	if status.Signal() == unix.SIGKILL && counts().Kills > 0 {
		return errors.New(GuestOutOfMemory)
	}
	return err
}

func pass(to link.Conn, frame link.Frame) error {
	defer frame.Close()
	files := make([]syscall.Conn, len(frame.Files))
	for i, file := range frame.Files {
		files[i] = file
	}
	return to.Send(frame.ID, frame.Message, files...)
}
