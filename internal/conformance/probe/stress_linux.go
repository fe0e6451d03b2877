//go:build stress

package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link"
)

func init() {
	actions["measure"] = measure
	actions[guest.RoleInit] = badGuest
}

// measure writes a command's CPU time in ms, and the peak of its largest process in KiB:
// measure FILE COMMAND... A child of the test itself would start with the test's peak.
func measure(args []string) error {
	cmd := exec.Command(args[1], args[2:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return os.WriteFile(args[0], fmt.Appendln(nil, cpu.Milliseconds(), usage.Maxrss), 0o600)
}

// badGuest stands in for the guest. It runs nothing, and takes a command's name for the way to misbehave.
func badGuest([]string) error {
	const linkFD = 3
	copied, err := syscall.Dup(linkFD)
	if err != nil {
		return err
	}
	conn, err := link.Open(os.NewFile(uintptr(copied), "link"), link.FromHost)
	if err != nil {
		return err
	}
	raw := os.NewFile(linkFD, "link")
	for {
		frame, err := conn.Receive()
		if err != nil {
			return err
		}
		switch m := frame.Message.(type) {
		case *link.Setup:
			err = conn.Send(frame.ID, &link.Ready{})
		case *link.Terminate:
			err = conn.Send(frame.ID, &link.Done{})
		case *link.Exec:
			err = errors.Join(conn.Send(frame.ID, &link.Started{}), misbehave(m.Args[0], conn, raw, frame.ID), conn.Send(frame.ID, &link.Exited{}))
		}
		if frame.Close(); err != nil {
			time.Sleep(time.Hour) // the host side has to end it
		}
	}
}

func misbehave(how string, conn link.Conn, raw *os.File, id uint32) error {
	repeat := func(times int, id uint32, m link.Message, files ...syscall.Conn) (err error) {
		for i := 0; i < times && err == nil; i++ {
			err = conn.Send(id, m, files...)
		}
		return err
	}
	// Its other end stays open and silent.
	silent, socket, err := link.Pair(link.FromHost)
	if err != nil {
		return err
	}
	defer silent.Close()
	switch how {
	case "noise":
		_, _ = raw.WriteString("\xff\xff")
		_, err = io.CopyN(raw, rand.Reader, 1<<30)
	case "huge":
		_, err = raw.WriteString("\x00\x01\x00\x00\x00\x00\x00\x01\xff\xff\xff\xff")
	case "unasked":
		err = repeat(1e6, id+1000, &link.Done{}, socket)
	case "answers":
		err = repeat(1e6, id, &link.Started{})
	case "stops":
		err = repeat(5e4, id, &link.Stopped{}, socket, socket, socket, socket)
	case "connections":
		err = repeat(5e4, 0, &link.Connect{Host: "b.test", Port: 443}, socket)
	case "deaf":
		time.Sleep(time.Hour)
	}
	return err
}
