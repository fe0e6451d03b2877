package gitbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/text"
)

// maxOutput bounds what is read into memory from one command.
const maxOutput = 256 << 20

// Git runs commands in one directory of a box. Its methods that return a Git
// leave the receiver as it is.
type Git struct {
	box    *Box
	dir    string
	env    []string
	stdin  io.Reader
	warned func(string)
}

// Failure is a command that ended with a status other than 0.
type Failure struct {
	Command, Said string
	Status        int
}

func (f *Failure) Error() string {
	said := strings.Join(strings.Fields(f.Said), " ")
	return fmt.Sprintf("git %s: %.600s", f.Command, cmp.Or(text.Escape(said), fmt.Sprint("status ", f.Status)))
}

// Status returns the exit status that err stands for, or -1 if there is none.
func Status(err error) int {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Status
	} else if err != nil {
		return -1
	}
	return 0
}

// With adds variables.
func (g Git) With(env ...string) Git {
	g.env = slices.Concat(env, slices.DeleteFunc(slices.Clone(g.env), func(old string) bool {
		name, _, _ := strings.Cut(old, "=")
		return slices.ContainsFunc(env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
	}))
	return g
}

// From sets the standard input.
func (g Git) From(stdin io.Reader) Git {
	g.stdin = stdin
	return g
}

// Given sets the standard input to records, each followed by end.
func (g Git) Given(records []string, end string) Git {
	if len(records) == 0 {
		return g
	}
	return g.From(strings.NewReader(strings.Join(records, end) + end))
}

// OnWarning passes on what a command that succeeds writes to standard error.
func (g Git) OnWarning(warned func(string)) Git {
	g.warned = warned
	return g
}

// Run runs a command for its effect.
func (g Git) Run(args ...string) error { return g.Stream(io.Discard, args...) }

// Text returns the output, without its last newline.
func (g Git) Text(args ...string) (string, error) {
	var out bytes.Buffer
	err := g.Stream(Limit(&out, maxOutput), args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// List returns output whose records end in NUL.
func (g Git) List(args ...string) ([]string, error) {
	out, err := g.Text(args...)
	if out == "" || err != nil {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), nil
}

// Stream copies the output to out.
func (g Git) Stream(out io.Writer, args ...string) error {
	var ours, theirs [3]*os.File
	closeAll := func(files *[3]*os.File) {
		for _, file := range files {
			_ = file.Close()
		}
	}
	defer closeAll(&ours)
	defer closeAll(&theirs)
	var errs [3]error
	theirs[0], ours[0], errs[0] = os.Pipe()
	ours[1], theirs[1], errs[1] = os.Pipe()
	ours[2], theirs[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	for _, file := range theirs {
		file.Fd() // makes it blocking, as programs expect
	}
	command := g.box.client.Command()
	err := command.Start(&link.Exec{
		Args: append([]string{string(g.box.git)}, args...), Env: append(g.box.environ(), g.env...), Dir: g.dir,
		Streams: [3]link.Stream{link.Attached, link.Attached, link.Attached},
	}, theirs[0], theirs[1], theirs[2])
	closeAll(&theirs)
	if err != nil {
		return fmt.Errorf("cannot start git: %s", text.Escape(err.Error()))
	}
	var said []byte
	var copying sync.WaitGroup
	copying.Go(func() {
		if g.stdin != nil {
			_, _ = io.Copy(ours[0], g.stdin) // git's status says why it stopped reading
		}
		_ = ours[0].Close()
	})
	copying.Go(func() {
		said, _ = io.ReadAll(io.LimitReader(ours[2], 4096))
		_, _ = io.Copy(io.Discard, ours[2])
	})
	_, copyErr := io.Copy(out, ours[1])
	_ = ours[1].Close()
	exited, err := command.Wait()
	copying.Wait()
	if err := cmp.Or(copyErr, err); err != nil {
		return fmt.Errorf("git %s: %w", name(args), err)
	}
	if exited.Status != 0 {
		return &Failure{Command: name(args), Said: string(said), Status: int(exited.Status)}
	}
	if len(said) > 0 && g.warned != nil {
		g.warned(string(said))
	}
	return nil
}

func name(args []string) string {
	for args[0] == "-c" {
		args = args[2:]
	}
	return args[0]
}

// Limit returns a writer that fails once more than size bytes are written.
func Limit(out io.Writer, size int64) io.Writer {
	return capped.Limit(out, size, errors.New("its output is too large"))
}
