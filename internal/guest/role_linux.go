package guest

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/rootfs"
)

// Role returns the main function of the role that the arguments name, or nil.
func Role(args []string) func() error {
	if len(args) != 2 {
		return nil
	}
	var role func() error
	switch args[1] {
	case RoleInit:
		role = linked(runInit)
	case RoleContainer:
		role = runContainer
	case RolePod:
		role = runPod
	case RoleLeader:
		role = linked(runLeader)
	case RoleRestorer:
		role = linked(runRestorer)
	default:
		return nil
	}
	return func() error {
		// Commands inherit this thread's confinement, and no other's.
		runtime.LockOSThread()
		if err := closeOnExec(); err != nil {
			return fmt.Errorf("close inherited descriptors: %w", err)
		}
		if err := role(); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
}

func linked(role func(link.Conn) error) func() error {
	return func() error {
		conn, err := link.Open(os.NewFile(linkFD, "link"), link.FromHost)
		if err != nil {
			return err
		}
		return role(conn)
	}
}

// closeOnExec keeps whatever the user's shell left open from reaching a command.
func closeOnExec() error {
	if unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil {
		return nil
	}
	// An engine's seccomp profile may not know that call.
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd >= linkFD {
			unix.CloseOnExec(fd)
		}
	}
	return err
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
