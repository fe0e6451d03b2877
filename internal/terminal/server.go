package terminal

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Server is the guest's end of a terminal whose Relay has only a byte stream to it.
// Its methods stand in for read and write on a master that does not block, and must
// not be called at once.
type Server struct {
	parser           parser
	greeted, packets bool
	scratch          []byte
}

// LeastRead is the smallest buffer that Read takes.
const LeastRead = 64

// Read returns the next bytes for the Relay.
func (s *Server) Read(master int, p []byte) (int, error) {
	if !s.greeted {
		s.greeted, s.scratch = true, make([]byte, 4096)
		return s.report(master, p)
	}
	// A terminal gives little at a time, so gather what is there.
	out := p[:0]
	for len(p)-len(out) >= LeastRead {
		n, err := unix.Read(master, s.scratch[:min(len(s.scratch), (len(p)-len(out))/2)])
		switch {
		case n <= 0 && len(out) > 0:
			return len(out), nil
		case errors.Is(err, unix.EIO): // nothing holds the other side
			return 0, nil
		case n <= 0:
			return 0, err
		case !s.packets:
			out = appendPlain(out, s.scratch[:n])
		case s.scratch[0] == 0:
			out = appendPlain(out, s.scratch[1:n])
		default:
			n, _ = s.report(master, p[len(out):])
			out = p[:len(out)+n]
		}
	}
	return len(out), nil
}

func (s *Server) report(master int, p []byte) (int, error) {
	mode, err := unix.IoctlGetTermios(master, getTermios)
	if err != nil {
		return 0, err
	}
	if s.packets && mode.Lflag&unix.EXTPROC == 0 {
		mode.Lflag |= unix.EXTPROC // without it, the next change would go unreported
		_ = unix.IoctlSetTermios(master, setTermios, mode)
	}
	return len(appendRecord(p[:0], recordMode, toWire(*mode))), nil
}

// Write takes bytes from the Relay, until the terminal has no room for a key.
func (s *Server) Write(master int, p []byte) (used int, err error) {
	keys := func(run []byte) (n int) {
		n, err = unix.Write(master, run)
		return max(n, 0)
	}
	for used < len(p) && err == nil {
		used += s.parser.next(p[used:], keys, func(record []byte) { s.apply(master, record) })
	}
	if used > 0 {
		return used, nil
	}
	return 0, err
}

// apply fails only on a terminal that has gone, which reading shows.
func (s *Server) apply(master int, record []byte) {
	switch record[1] {
	case recordMode:
		wire := decodeBody[wireMode](record)
		mode := fromWire(wire)
		if old, err := unix.IoctlGetTermios(master, getTermios); err == nil && wire.Cflag == 0 {
			mode.Cflag = old.Cflag // a speed of 0 would mean a hang-up
		}
		_ = unix.IoctlSetTermios(master, setTermios, &mode)
	case recordSize:
		size := decodeBody[unix.Winsize](record)
		_ = unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &size)
	case recordReport:
		s.packets = unix.IoctlSetPointerInt(master, unix.TIOCPKT, 1) == nil
	}
}
