package terminal

import "golang.org/x/sys/unix"

const wireEXTPROC = unix.EXTPROC

func toWire(m unix.Termios) wireMode { return wireMode{m.Iflag, m.Oflag, m.Cflag, m.Lflag, m.Cc} }

func fromWire(w wireMode) unix.Termios {
	return unix.Termios{Iflag: w.Iflag, Oflag: w.Oflag, Cflag: w.Cflag, Lflag: w.Lflag, Cc: w.Cc}
}
