package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
)

const (
	hungUp = unix.POLLHUP | unix.POLLERR | unix.POLLNVAL
	// A dialog waits for this long a pause in typing, but not for ever.
	typingPause, longestWait = time.Second, 3 * time.Second
	maxLine                  = 64
)

// ErrInterrupted reports Ctrl-C in a dialog. The key goes on to the command.
var ErrInterrupted = errors.New("interrupted")

// turn is a lock that can be waited for with a deadline.
type turn chan struct{}

func newTurn() turn  { return make(turn, 1) }
func (t turn) take() { t <- struct{}{} }
func (t turn) pass() { <-t }

// poll waits a while for input, without taking any.
func poll(file *os.File, wait time.Duration) int16 {
	fds := []unix.PollFd{{Events: unix.POLLIN}}
	_ = hostfile.WithDescriptor(file, func(fd int) error {
		fds[0].Fd = int32(fd)
		_, err := unix.Poll(fds, int(wait.Milliseconds()))
		return err
	})
	return fds[0].Revents
}

// Console is the user's terminal, as a place to ask them something.
type Console struct {
	// relay is nil if the command has no terminal. There may still be /dev/tty.
	relay *Relay
	turn  turn
}

// NewConsole takes the command's relay, or nil.
func NewConsole(relay *Relay) *Console { return &Console{relay, newTurn()} }

func openControlling() (*os.File, error) { return os.OpenFile("/dev/tty", os.O_RDWR|unix.O_NOCTTY, 0) }

// Free reports whether a dialog would have the terminal to itself.
func (c *Console) Free() bool {
	if len(c.turn) > 0 {
		return true // one of ours has it now
	}
	if c.relay != nil {
		return c.relay.follow()
	}
	tty, err := openControlling()
	if err != nil {
		return false
	}
	defer tty.Close()
	mode, err := getMode(tty)
	return err == nil && inForeground(tty) && isOrdinary(mode)
}

// Dialog has the keyboard and the screen. The command's output is held back
// until it closes, and none of the keys reach the command.
type Dialog struct {
	in, out *os.File
	screen  *screen
	// plain is for a terminal that cannot move its cursor.
	plain       bool
	keys        scanner
	line        []byte
	interrupted bool
	undo        []func()
}

// Open waits for the terminal, rings its bell and clears it.
func (c *Console) Open(ctx context.Context) (*Dialog, error) {
	d := &Dialog{screen: new(screen), plain: os.Getenv("TERM") == "dumb"}
	if err := c.claim(ctx, d); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (c *Console) claim(ctx context.Context, d *Dialog) error {
	if err := d.await(ctx, c.turn); err != nil {
		return err
	}
	if r := c.relay; r != nil {
		for start := time.Now(); time.Since(r.LastKey()) < typingPause && time.Since(start) < longestWait && ctx.Err() == nil; {
			time.Sleep(typingPause / 20)
		}
		d.in, d.out, d.screen = r.in, r.out, &r.screen
		if err := errors.Join(d.await(ctx, r.keyboard), d.await(ctx, r.display)); err != nil {
			return err
		}
	} else {
		tty, err := openControlling()
		if err != nil {
			return err
		}
		d.in, d.out = tty, tty
		d.undo = append(d.undo, func() { _ = tty.Close() })
	}
	mode, err := getMode(d.in)
	if err != nil || !inForeground(d.in) || ctx.Err() != nil {
		return errors.New("the terminal is not free")
	}
	d.undo = append(d.undo, func() { c.resume(d) })
	setMode(d.in, raw(mode))
	d.undo = append(d.undo, func() { setMode(d.in, mode) })
	if !d.plain {
		d.write(d.screen.enter())
		d.undo = append(d.undo, func() { d.write(d.screen.leave()) })
	}
	d.write("\a")
	return nil
}

func (d *Dialog) await(ctx context.Context, t turn) error {
	select {
	case t <- struct{}{}:
		d.undo = append(d.undo, t.pass)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// resume hands the command its screen, and the Ctrl-C that was meant for it.
func (c *Console) resume(d *Dialog) {
	r := c.relay
	if r != nil && r.screen.alternate {
		// Most programs redraw only when the size has really changed.
		if size, err := r.master.size(); err == nil && size.Col > 1 {
			size.Col--
			r.master.setSize(size)
		}
		time.AfterFunc(100*time.Millisecond, r.Resize)
	}
	switch {
	case !d.interrupted:
	case r != nil && !r.shared:
		r.mu.Lock()
		r.lastInterrupt = time.Now()
		r.mu.Unlock()
		go func() { _, _ = r.master.Write([]byte{3}) }()
	default:
		_ = unix.Kill(0, unix.SIGINT)
	}
}

// Close gives the terminal back as it was.
func (d *Dialog) Close() {
	for i := len(d.undo) - 1; i >= 0; i-- {
		d.undo[i]()
	}
}

func (d *Dialog) write(s string) { _, _ = d.out.WriteString(s) } // a hang-up shows when reading

// Show puts lines, which must be safe to show, above the line being typed.
func (d *Dialog) Show(lines []string) {
	if d.plain {
		d.write("\r\n" + strings.Join(lines, "\r\n") + "\r\n> ")
		return
	}
	width := 80
	_ = hostfile.WithDescriptor(d.out, func(fd int) error {
		size, err := unix.IoctlGetWinsize(fd, unix.TIOCGWINSZ)
		if err == nil && size.Col > 1 {
			width = int(size.Col)
		}
		return err
	})
	// Every row is placed by hand: wrapping and scrolling are the command's to set.
	var out strings.Builder
	out.WriteString("\x1b[2J")
	row := 0
	for _, line := range append(lines[:len(lines):len(lines)], "> "+string(d.line)) {
		for rest, first := []rune(line), true; first || len(rest) > 0; first = false {
			n := min(len(rest), width)
			row++
			fmt.Fprintf(&out, "\x1b[%d;1H%s", row, string(rest[:n]))
			rest = rest[n:]
		}
	}
	d.write(out.String())
}

// Discard drops what is typed for a while, and the line so far.
func (d *Dialog) Discard(ctx context.Context, period time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, period)
	defer cancel()
	d.line = nil
	for {
		if _, err := d.readKey(ctx); ctx.Err() != nil {
			d.keys = scanner{}
			return nil
		} else if err != nil {
			return err
		}
	}
}

// ReadLine returns a line once Enter is pressed.
func (d *Dialog) ReadLine(ctx context.Context) (string, error) {
	for {
		key, err := d.readKey(ctx)
		switch {
		case err != nil:
			return "", err
		case key == '\r' || key == '\n':
			line := string(d.line)
			d.line = nil
			return line, nil
		case (key == 0x7f || key == '\b') && len(d.line) > 0:
			d.line = d.line[:len(d.line)-1]
			d.write("\b \b")
		case ' ' <= key && key <= '~' && len(d.line) < maxLine:
			d.line = append(d.line, key)
			d.write(string(rune(key)))
		}
	}
}

// readKey skips escape sequences: the mouse, special keys, and the terminal's
// replies to whatever the command has asked it.
func (d *Dialog) readKey(ctx context.Context) (byte, error) {
	for ctx.Err() == nil {
		events := poll(d.in, 50*time.Millisecond)
		if events == 0 {
			d.keys = scanner{} // a sequence does not pause, so that was the Escape key
			continue
		}
		var key [1]byte
		if events&hungUp != 0 || !inForeground(d.in) {
			return 0, io.EOF
		}
		if _, err := d.in.Read(key[:]); err != nil {
			return 0, err
		}
		if _, inside := d.keys.next(key[0]); inside {
			continue
		}
		if key[0] == 3 {
			d.interrupted = true
			return 0, ErrInterrupted
		}
		return key[0], nil
	}
	return 0, ctx.Err()
}
