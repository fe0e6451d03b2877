package stream

import (
	"bytes"
	"io"
	"os"
	"testing"

	ptys "github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/terminal"
)

func modeOf(file *os.File) (mode *unix.Termios) {
	check(hostfile.WithDescriptor(file, func(fd int) (err error) {
		mode, err = unix.IoctlGetTermios(fd, unix.TCGETS)
		return err
	}))
	return mode
}

func changeMode(file *os.File, change func(*unix.Termios)) {
	mode := modeOf(file)
	change(mode)
	check(hostfile.WithDescriptor(file, func(fd int) error { return unix.IoctlSetTermios(fd, unix.TCSETS, mode) }))
}

// session is a command on a terminal, joined to the user's.
type session struct {
	played
	relay *terminal.Relay
	// window is where the user types and looks, and inside is what the command holds.
	window, users, inside *os.File
}

func (r *rig) onTerminal(shared bool) (s session) {
	s.window, s.users = r.pipe(ptys.Open)
	check(ptys.Setsize(s.users, &ptys.Winsize{Rows: 0xff, Cols: 0x1ff}))
	changeMode(s.users, func(mode *unix.Termios) { mode.Cc[unix.VERASE] = 0xff })
	var master *os.File
	master, s.inside = r.pipe(ptys.Open)
	go func() { check(r.guest.Send(must(r.guest.Receive()).ID, &link.Done{}, master)) }()
	command := r.client.Command()
	file := must(command.OpenTerminal())
	r.closing(file)
	s.relay = must(terminal.NewRelay(s.users, s.users, file, shared))
	s.played = r.startOn(command, [3]link.Stream{link.Terminal})
	check(master.Close())
	return s
}

func TestTerminalIsSetBeforeItsCommandAndCarriesEveryByte(t *testing.T) {
	s := newRig(t).onTerminal(false)
	if size := must(ptys.GetsizeFull(s.inside)); size.Rows != 0xff || size.Cols != 0x1ff || modeOf(s.inside).Cc[unix.VERASE] != 0xff {
		t.Errorf("the command began with %+v and %+v", size, modeOf(s.inside))
	}
	changeMode(s.inside, func(mode *unix.Termios) { mode.Iflag, mode.Oflag, mode.Lflag = 0, 0, 0 })
	s.relay.Start()
	data := append(bytes.Repeat([]byte{0xff}, 10001), noise(0, 200<<10)...)
	got := make([]byte, len(data))
	go scatter(s.window, data, 1)
	if must(io.ReadFull(s.inside, got)); !bytes.Equal(got, data) {
		t.Error("the keys have changed")
	}
	closed := make(chan struct{})
	go func() {
		scatter(s.inside, data, 2)
		s.exit()
		s.relay.Close(nil)
		close(closed)
	}()
	if must(io.ReadFull(s.window, got)); !bytes.Equal(got, data) {
		t.Error("the output has changed")
	}
	<-closed
	if n, _ := s.inside.Read(got); n != 0 {
		t.Error("the terminal was not hung up")
	}
}

func TestSharedTerminalFollowsTheCommandsMode(t *testing.T) {
	s := newRig(t).onTerminal(true)
	s.relay.Start()
	for _, echo := range []uint32{0, unix.ECHO, 0} {
		changeMode(s.inside, func(mode *unix.Termios) { mode.Lflag = mode.Lflag&^(unix.ECHO|unix.EXTPROC) | echo })
		eventually(t, "the echo has followed", func() bool { return modeOf(s.users).Lflag&unix.ECHO == echo })
	}
	s.exit()
	s.relay.Close(nil)
}

// As when a question has the screen.
func TestCommandEndsWhileItsTerminalIsNotRead(t *testing.T) {
	s := newRig(t).onTerminal(false)
	must(s.inside.Write(bytes.Repeat([]byte("x"), 60<<10)))
	s.exit()
}
