package vm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
)

const (
	// consoleFile is in the sandbox's directory. It is plain text, as the VM wrote it.
	consoleFile = "console.v1.log"
	// consoleKept is how much of the console's end is kept, at least. Twice that is the most.
	consoleKept = 64 << 10

	excerptLines = 15
	excerptWidth = 200
)

// console keeps the end of what the VM's kernel and init, QEMU and the file servers say.
type console struct {
	// ended is closed when all of them have ended. Only then may tail be read.
	ended chan struct{}
	tail  []byte
}

// openConsole also returns the pipe to write to. It copies to a file in dir, unless that is "".
// With again, it adds to what an earlier attempt has left there.
func openConsole(dir string, again bool) (*console, *os.File, error) {
	pipe, screen, err := os.Pipe()
	if err != nil {
		return nil, nil, fmt.Errorf("make the VM's console: %w", err)
	}
	_ = screen.Fd() // makes it block, so that no writer drops anything
	var file *os.File
	if dir != "" {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
		if !again {
			flags |= os.O_TRUNC
		}
		// Without the file, a failure is still explained.
		file, _ = os.OpenFile(filepath.Join(dir, consoleFile), flags, 0o600)
	}
	c := &console{ended: make(chan struct{})}
	go c.record(pipe, file)
	return c, screen, nil
}

func (c *console) record(pipe, file *os.File) {
	defer close(c.ended)
	defer pipe.Close()
	defer file.Close()
	buffer := make([]byte, consoleKept)
	for {
		n, err := pipe.Read(buffer)
		if err != nil {
			return
		}
		fresh := buffer[:n]
		if c.tail = append(c.tail, fresh...); len(c.tail) > 2*consoleKept {
			c.tail = slices.Clone(c.tail[len(c.tail)-consoleKept:])
			fresh, _ = c.tail, file.Truncate(0)
		}
		_, _ = file.Write(fresh)
		time.Sleep(time.Millisecond) // a serial port gives a byte at a time
	}
}

// excerpt returns the last lines for an error's message, or "".
func (c *console) excerpt() string {
	all := lines(c.tail)
	if len(all) == 0 {
		return ""
	}
	// A panic's cause comes before its dump of registers.
	start := max(len(all)-excerptLines, 0)
	if cause := slices.IndexFunc(all[:start], func(line string) bool { return strings.Contains(line, "Kernel panic") }); cause >= 0 {
		all = slices.Concat(all[max(cause-4, 0):cause+1], []string{"..."}, all[start+6:])
		start = 0
	}
	out := "the end of its console:\n"
	for _, line := range all[start:] {
		runes := []rune(line)
		out += "  " + string(runes[:min(len(runes), excerptWidth)]) + "\n"
	}
	return out
}

// Console returns what is kept of the console of the VM whose sandbox has this directory, as
// lines that are safe to show. The error is fs.ErrNotExist for a sandbox that is no VM.
func Console(dir string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(dir, consoleFile))
	return lines(data), err
}

func lines(data []byte) (lines []string) {
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			lines = append(lines, text.Escape(line))
		}
	}
	return lines
}
