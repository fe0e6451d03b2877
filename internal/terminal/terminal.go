// Package terminal joins the user's terminal to a command's own, so that the
// command never holds a descriptor of the real one.
package terminal

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
)

func getMode(file *os.File) (mode unix.Termios, err error) {
	err = hostfile.WithDescriptor(file, func(fd int) error {
		got, err := unix.IoctlGetTermios(fd, getTermios)
		if err == nil {
			mode = *got
		}
		return err
	})
	return mode, err
}

// setMode is allowed to fail: the terminal has then hung up, which reading shows.
func setMode(file *os.File, mode unix.Termios) {
	_ = hostfile.WithDescriptor(file, func(fd int) error { return unix.IoctlSetTermios(fd, setTermios, &mode) })
}

// Is reports whether a file is a terminal.
func Is(file *os.File) bool {
	_, err := getMode(file)
	return err == nil
}

// inForeground reports whether this process may read the terminal and set its mode.
func inForeground(file *os.File) bool {
	front := unix.Getpgrp() // job control applies only to the controlling terminal
	_ = hostfile.WithDescriptor(file, func(fd int) error {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		if err == nil {
			front = int(int32(group))
		}
		return err
	})
	return front == unix.Getpgrp()
}

// UnderShell reports whether this process is a foreground job of some other program.
func UnderShell() bool {
	tty, err := openControlling()
	if err != nil {
		return false
	}
	defer tty.Close()
	session, err := unix.Getsid(0)
	return err == nil && session != os.Getpid() && inForeground(tty)
}

func raw(mode unix.Termios) unix.Termios {
	mode.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	mode.Oflag &^= unix.OPOST
	mode.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	mode.Cc[unix.VMIN], mode.Cc[unix.VTIME] = 1, 0
	return mode
}

// addsReturns reports whether a terminal turns "\n" into "\r\n".
func addsReturns(mode unix.Termios) bool {
	return mode.Oflag&(unix.OPOST|unix.ONLCR) == unix.OPOST|unix.ONLCR
}

// Print writes lines that look right even on a terminal in raw mode.
func Print(file *os.File, lines string) {
	if mode, err := getMode(file); err == nil && !addsReturns(mode) {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	_, _ = file.WriteString(lines) // there is nowhere else to say it
}
