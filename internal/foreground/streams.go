package foreground

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/terminal"
)

// streams leads this process's standard streams to a command. Only a pipe is
// handed over as it is. With a descriptor of a file, the command could reopen it
// for writing or change its mode; of a directory, leave the sandbox; and of a
// socket, connect it elsewhere on the host's network.
type streams struct {
	kinds [3]link.Stream
	// attached holds one file for each Attached stream.
	attached []syscall.Conn
	// terminals are the streams that lead to the user's terminal.
	terminals []*os.File

	input   *inputCopy
	outputs []*outputCopy
}

type inputCopy struct {
	from, read, write *os.File
	seekable          bool
	done              chan struct{}
	// unwritten was read from the source, but never got into the pipe.
	unwritten int
}

type outputCopy struct {
	*drain.Pipe
	info os.FileInfo
}

// openStreams relays even a pipe for output if the sandbox outlasts the command.
// Otherwise its reader would wait for whatever the command leaves running.
func openStreams(lasting bool) (*streams, error) {
	s := &streams{}
	null, _ := os.Stat(os.DevNull)
	var tty os.FileInfo
	for i, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		info, err := file.Stat()
		if err != nil {
			return nil, fmt.Errorf("%w\nrun paddock with its standard streams open", err)
		}
		s.kinds[i] = link.Attached
		switch {
		case terminal.Is(file) && (tty == nil || sameTerminal(tty, info)):
			s.kinds[i], tty = link.Terminal, info
			s.terminals = append(s.terminals, file)
		case os.SameFile(info, null):
			s.kinds[i] = link.Null
		case info.IsDir():
			return nil, fmt.Errorf("%s is a directory\nredirect it to a file or a pipe", file.Name())
		case isAnonymousPipe(file) && (i == 0 || !lasting):
			s.attached = append(s.attached, file)
		case i == 0:
			err = s.addInput(file, info)
		default:
			err = s.addOutput(file, info)
		}
		if err != nil {
			return nil, fmt.Errorf("make a pipe: %w\nraise the limit on open files", err)
		}
	}
	return s, nil
}

// sameTerminal takes /dev/tty to be the terminal that the other stream names.
func sameTerminal(a, b os.FileInfo) bool {
	alias, _ := os.Stat("/dev/tty")
	return os.SameFile(a, b) || os.SameFile(a, alias) || os.SameFile(b, alias)
}

func (s *streams) addInput(from *os.File, info os.FileInfo) error {
	read, write, err := drain.InputPipe()
	s.input = &inputCopy{from: from, read: read, write: write, seekable: info.Mode().IsRegular(), done: make(chan struct{})}
	s.attached = append(s.attached, read)
	return err
}

func (s *streams) addOutput(to *os.File, info os.FileInfo) error {
	// After 2>&1 the two share a pipe, which keeps them in order.
	if len(s.outputs) == 0 || !os.SameFile(s.outputs[0].info, info) {
		pipe, err := drain.NewPipe(to)
		if err != nil {
			return err
		}
		s.outputs = append(s.outputs, &outputCopy{pipe, info})
	}
	s.attached = append(s.attached, s.outputs[len(s.outputs)-1].Writer)
	return nil
}

// start begins copying, once the command holds its ends.
func (s *streams) start() {
	if s.input != nil {
		go s.input.run()
	}
	for _, output := range s.outputs {
		output.Start()
	}
}

func (c *inputCopy) run() {
	defer close(c.done)
	defer c.write.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := c.from.Read(buffer)
		written, err := c.write.Write(buffer[:n])
		if c.unwritten = n - written; err != nil || readErr != nil {
			return
		}
	}
}

// finish delivers the last output. keep is as for drain.Reader.Close.
func (s *streams) finish(keep func(syscall.Conn) error) (lost error) {
	if c := s.input; c != nil && c.seekable {
		// Give back what the command did not read, for the next one in a script.
		_ = c.write.Close()
		<-c.done
		unread, _ := io.Copy(io.Discard, c.read)
		_, _ = c.from.Seek(-unread-int64(c.unwritten), io.SeekCurrent)
	}
	for _, output := range s.outputs {
		// A reader that stops early, as head does, is no failure.
		if err := output.Finish(keep); err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
			lost = fmt.Errorf("some of the command's output was lost: %w\nmake room, and run it again", err)
		}
	}
	return lost
}
