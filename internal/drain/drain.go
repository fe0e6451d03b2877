// Package drain reads a command's output up to the command's end, without waiting
// for the processes that it has left running, and without breaking their output.
package drain

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// afterCut is more than a pipe can hold, so it is more than the command can have
// written and not had read.
const afterCut = 1<<20 + 64<<10

// Reader reads a pipe or a terminal that does not block.
type Reader struct {
	file *os.File
	cut  bool
	// left is how much more is read after the cut.
	left int
	// open says that the output had not ended when reading did.
	open bool
}

// New takes over a file.
func New(file *os.File) *Reader { return &Reader{file: file, left: afterCut} }

// Cut makes Read end once it has returned what is already there. It may be
// called during a Read.
func (r *Reader) Cut() { _ = r.file.SetReadDeadline(time.Unix(1, 0)) } // fails only if it is closed

func (r *Reader) Read(p []byte) (int, error) {
	if !r.cut {
		n, err := r.file.Read(p)
		if r.cut = errors.Is(err, os.ErrDeadlineExceeded); !r.cut {
			return n, err
		}
	}
	raw, err := r.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	n, readErr := 0, error(syscall.EAGAIN)
	if r.left > 0 {
		err = raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), p) })
	}
	if err != nil || n <= 0 {
		r.open = errors.Is(readErr, syscall.EAGAIN)
		return 0, io.EOF
	}
	r.left -= n
	return n, nil
}

// Close closes the file, after the last Read. If something still holds the other
// end, keep, which may be nil, is first given the chance to take the file on.
func (r *Reader) Close(keep func(syscall.Conn) error) {
	if r.open && keep != nil {
		_ = keep(r.file) // it fails only if the sandbox, and so the writer, has gone
	}
	_ = r.file.Close()
}

// Pipe copies what a command writes to a writer.
type Pipe struct {
	// Writer is the command's end.
	Writer *os.File
	reader *Reader
	to     io.Writer
	done   chan error
}

// NewPipe makes the pipe. Start or Abandon must follow.
func NewPipe(to io.Writer) (*Pipe, error) {
	read, write, err := pipe(1)
	if err != nil {
		return nil, err
	}
	return &Pipe{Writer: write, reader: New(read), to: to, done: make(chan error, 1)}, nil
}

// InputPipe makes a pipe that a command will read.
func InputPipe() (read, write *os.File, err error) { return pipe(0) }

// OutputPipe makes a pipe that a command will write to, for a Reader.
func OutputPipe() (read, write *os.File, err error) { return pipe(1) }

// pipe makes the command's end block, as programs expect, and ours not.
func pipe(commandsEnd int) (read, write *os.File, err error) {
	var fds [2]int
	syscall.ForkLock.RLock()
	if err = syscall.Pipe(fds[:]); err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
		_ = syscall.SetNonblock(fds[1-commandsEnd], true) // it cannot fail on a new pipe
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe"), nil
}

// Start begins copying, once the command holds its end.
func (p *Pipe) Start() {
	_ = p.Writer.Close()
	go func() {
		_, err := io.Copy(p.to, p.reader)
		if err != nil {
			p.reader.Close(nil) // so that the command's next write fails too
		}
		p.done <- err
	}()
}

// Abandon closes a pipe that was never started.
func (p *Pipe) Abandon() {
	_ = p.Writer.Close()
	p.reader.Close(nil)
}

// Finish copies the rest, once the command has ended. keep is as for Reader.Close.
func (p *Pipe) Finish(keep func(syscall.Conn) error) error {
	p.reader.Cut()
	err := <-p.done
	p.reader.Close(keep)
	return err
}
