package guest

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/rootfs"
)

// Role returns the main function of the role that the arguments name, or nil.
func Role(args []string) func() error {
	if len(args) != 2 {
		return nil
	}
	var role func(link.Conn) error
	switch args[1] {
	case RoleInit:
		role = runInit
	case RoleLeader:
		role = runLeader
	case RoleRestorer:
		role = runRestorer
	default:
		return nil
	}
	return func() error {
		// Commands inherit this thread's confinement, and no other's.
		runtime.LockOSThread()
		// Whatever the user's shell left open must not reach a command.
		if err := unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
			return fmt.Errorf("close inherited descriptors: %w", err)
		}
		conn, err := link.Open(os.NewFile(linkFD, "link"), link.FromHost)
		if err != nil {
			return err
		}
		if err := role(conn); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
}

func unexpected(frame link.Frame) error {
	return fmt.Errorf("did not expect the message %T", frame.Message)
}

func runRestorer(conn link.Conn) error {
	frame, err := conn.Receive()
	if err != nil {
		return err
	}
	m, ok := frame.Message.(*link.Restore)
	if !ok {
		return unexpected(frame)
	}
	unix.Umask(0)
	return link.Answer(conn, frame.ID, rootfs.Restore(m.Covers))
}
