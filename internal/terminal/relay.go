package terminal

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/drain"
)

// A shell sends no signal when it brings a running job to the front.
const recheckInterval = 200 * time.Millisecond

// Relay copies between the user's terminal and the master side of a command's.
//
// When the command has the terminal to itself, the user's is made raw and the
// command's does all the work. When it is shared, as in "cmd | less", the user's
// keeps its mode until the command changes its own, and then follows that.
type Relay struct {
	in, out *os.File
	master  master
	shared  bool
	// initial is the mode that the command's terminal started in.
	initial unix.Termios
	output  *drain.Reader
	drained chan struct{}
	// Whoever reads the user's terminal holds keyboard, and whoever writes to it
	// holds display. A dialog holds both.
	keyboard, display turn
	screen            screen

	mu sync.Mutex
	// saved is the mode to give back, and nil while the user's is in force.
	saved                  *unix.Termios
	applied                unix.Termios
	released               bool
	lastKey, lastInterrupt time.Time
}

// NewRelay gives the command's terminal the mode and size of the user's. It
// takes over the file that OpenTerminal has returned.
func NewRelay(in, out, file *os.File, shared bool) (*Relay, error) {
	master, err := openMaster(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	r := &Relay{
		in: in, out: out, master: master, shared: shared, output: drain.New(file),
		drained: make(chan struct{}), keyboard: newTurn(), display: newTurn(),
	}
	mode, err := master.mode()
	if err != nil {
		return nil, errors.Join(err, master.Close())
	}
	// A mode that another program has set for itself is not one to start in.
	if users, err := getMode(in); err == nil && inForeground(in) && (!shared || users.Lflag&unix.ICANON != 0) {
		mode = users
	}
	if shared {
		// Lines arrive already edited and echoed, and changes of mode are reported.
		mode.Lflag |= unix.EXTPROC
		err = master.reportModes()
	}
	master.setMode(mode)
	r.initial, _ = master.mode()
	r.Resize()
	if err != nil {
		return nil, errors.Join(err, master.Close())
	}
	return r, nil
}

// Start begins copying. Call it once the command holds its terminal.
func (r *Relay) Start() {
	r.follow()
	go r.copyInput()
	go r.copyOutput()
}

// Resize gives the command's terminal the size of the user's.
func (r *Relay) Resize() {
	if size, err := getSize(r.out); err == nil {
		r.master.setSize(size)
	}
}

// LastKey is when the user last typed something.
func (r *Relay) LastKey() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastKey
}

// LastInterrupt is when the user's Ctrl-C last went to the command alone.
func (r *Relay) LastInterrupt() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastInterrupt
}

// Release gives the terminal back in the mode that it had, until Reclaim.
func (r *Relay) Release() { r.setReleased(true) }

// Reclaim undoes Release.
func (r *Relay) Reclaim() {
	r.setReleased(false)
	r.Resize()
}

func (r *Relay) setReleased(released bool) {
	r.mu.Lock()
	r.released = released
	r.mu.Unlock()
	r.follow()
}

// Close shows the command's last output and restores the terminal. Call it after
// Start, once the command has ended. keep is as for drain.Reader.Close.
func (r *Relay) Close(keep func(syscall.Conn) error) {
	r.output.Cut()
	<-r.drained
	r.Release()
	r.output.Close(keep)
}

// follow puts the user's terminal in the mode that it should now have, and
// reports whether what is typed there is meant for the command.
func (r *Relay) follow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !inForeground(r.in) {
		r.saved = nil // the shell has the terminal, and has set its own mode
		return false
	}
	current, err := getMode(r.in)
	if err != nil {
		return true // reading will find that it has hung up
	}
	wanted, changed := r.wanted(current)
	if r.released || !changed {
		if r.saved != nil {
			current, r.saved = *r.saved, nil
			setMode(r.in, current)
		}
		return !r.released && isOrdinary(current)
	}
	if r.saved == nil {
		r.saved = &current
		r.Resize() // a job in the background is not told of changes
	} else if wanted == r.applied {
		return true
	}
	r.applied = wanted
	setMode(r.in, wanted)
	return true
}

// wanted returns the mode that the command needs, if it needs one.
func (r *Relay) wanted(current unix.Termios) (unix.Termios, bool) {
	if !r.shared {
		return raw(current), true
	}
	mode, err := r.master.mode()
	if err != nil {
		return current, false
	}
	if mode.Lflag&unix.EXTPROC == 0 {
		mode.Lflag |= unix.EXTPROC
		r.master.setMode(mode)
	}
	// The line's speed and framing are not the command's to change.
	current.Iflag, current.Oflag, current.Cc = mode.Iflag, mode.Oflag, mode.Cc
	current.Lflag = mode.Lflag &^ (unix.EXTPROC | unix.TOSTOP)
	return current, mode != r.initial
}

// isOrdinary is false for the mode of a pager or a password prompt beside us.
func isOrdinary(mode unix.Termios) bool {
	return mode.Lflag&(unix.ICANON|unix.ECHO) == unix.ICANON|unix.ECHO
}

func (r *Relay) copyInput() {
	buffer := make([]byte, 4096)
	for {
		events := poll(r.in, recheckInterval)
		select {
		case <-r.drained:
			return
		default:
		}
		if events&hungUp != 0 {
			_ = r.master.Close() // hangs the command's terminal up too
			return
		}
		keys := r.readKeys(buffer)
		if len(keys) == 0 {
			if events != 0 {
				time.Sleep(recheckInterval / 4) // let its owner read it
			}
			continue
		}
		if _, err := r.master.Write(keys); err != nil {
			return
		}
	}
}

// readKeys returns what has been typed for the command, if anything has.
func (r *Relay) readKeys(buffer []byte) []byte {
	r.keyboard.take()
	defer r.keyboard.pass()
	if !r.follow() || poll(r.in, 0) != unix.POLLIN {
		return nil
	}
	n, _ := r.in.Read(buffer)
	if n == 0 {
		// Ctrl-D at the start of a line.
		buffer[0], n = r.initial.Cc[unix.VEOF], 1
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastKey = time.Now()
	if bytes.IndexByte(buffer[:n], r.initial.Cc[unix.VINTR]) >= 0 {
		r.lastInterrupt = r.lastKey
	}
	return buffer[:n]
}

func (r *Relay) copyOutput() {
	defer close(r.drained)
	buffer := make([]byte, 32<<10)
	for {
		n, err := r.output.Read(buffer)
		if err != nil {
			return
		}
		r.show(buffer[:n])
	}
}

func (r *Relay) show(output []byte) {
	r.display.take()
	defer r.display.pass()
	output, changed := r.master.unpack(output)
	if changed {
		r.follow()
	}
	if len(output) == 0 {
		return
	}
	if mode, err := getMode(r.out); err == nil && addsReturns(mode) {
		output = bytes.ReplaceAll(output, []byte("\r\n"), []byte("\n"))
	}
	r.screen.feed(output)
	// After a hang-up the output is dropped, so that the command is not blocked.
	_, _ = r.out.Write(output)
}
