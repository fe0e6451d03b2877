package terminal

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
)

// master is the master side of a command's terminal. Setting fails only when the
// terminal has gone, which reading shows.
type master interface {
	io.WriteCloser
	mode() (unix.Termios, error)
	setMode(unix.Termios)
	size() (unix.Winsize, error)
	setSize(unix.Winsize)
	// reportModes makes unpack tell of changes to a mode that has EXTPROC.
	reportModes() error
	// unpack takes the command's output out of one read from the master's file.
	unpack(read []byte) (output []byte, modeChanged bool)
}

// openMaster takes a pseudo-terminal, or a socket that leads to a Server.
func openMaster(file *os.File) (master, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Mode()&os.ModeSocket != 0 {
		return openRemote(file)
	}
	return &local{File: file}, nil
}

// local is a pseudo-terminal of this kernel.
type local struct {
	*os.File
	packets bool
}

func (l *local) mode() (unix.Termios, error) { return getMode(l.File) }
func (l *local) setMode(mode unix.Termios)   { setMode(l.File, mode) }
func (l *local) size() (unix.Winsize, error) { return getSize(l.File) }

func (l *local) setSize(size unix.Winsize) {
	_ = hostfile.WithDescriptor(l.File, func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &size) })
}

func (l *local) reportModes() error {
	l.packets = true
	return hostfile.WithDescriptor(l.File, func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCPKT, 1) })
}

func (l *local) unpack(read []byte) ([]byte, bool) {
	if !l.packets {
		return read, false
	}
	// In packet mode a first byte other than 0 reports a change.
	if read[0] != 0 {
		return nil, true
	}
	return read[1:], false
}

func getSize(file *os.File) (size unix.Winsize, err error) {
	err = hostfile.WithDescriptor(file, func(fd int) error {
		got, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
		if err == nil {
			size = *got
		}
		return err
	})
	return size, err
}
