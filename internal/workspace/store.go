package workspace

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// store is git, working on the private store.
type store struct{ gitbox.Git }

type (
	change = livetree.Change
	entry  = livetree.Entry
)

func isID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// objectID runs a command that prints the name of one object.
func objectID(git gitbox.Git, args ...string) (string, error) {
	id, err := git.Text(args...)
	if err == nil && !isID(id) {
		return "", fmt.Errorf("git named no object: %.100s", text.Escape(id))
	}
	return id, err
}

// changes compares two snapshots, path by path. Every path that is ever written
// comes from here, and is checked.
func (s store) changes(from, to string) ([]change, error) {
	if from == to {
		return nil, nil
	}
	fields, err := s.List("diff-tree", "-r", "-z", "--no-renames", from, to)
	var changes []change
	for ; len(fields) >= 2; fields = fields[2:] {
		head := strings.Fields(strings.TrimPrefix(fields[0], ":"))
		if len(head) != 5 || !isID(head[2]) || !isID(head[3]) || !livetree.Valid(fields[1]) {
			return nil, fmt.Errorf("a snapshot holds the path %s, which is not allowed", text.Escape(fields[1]))
		}
		if c := (change{Path: fields[1], Old: parseEntry(head[0], head[2]), New: parseEntry(head[1], head[3])}); c.Old != c.New {
			changes = append(changes, c)
		}
	}
	return changes, err
}

func parseEntry(mode, id string) entry {
	if e := (entry{Mode: livetree.Mode(mode), ID: id}); e.Regular() || e.Mode == livetree.Symlink {
		return e
	}
	return entry{}
}

// renames maps the old path of each renamed file to its new one.
func (s store) renames(from, to string) (map[string]string, error) {
	fields, err := s.List("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", from, to)
	renames := map[string]string{}
	for ; len(fields) >= 3; fields = fields[3:] {
		renames[fields[1]] = fields[2]
	}
	return renames, err
}

// withIndex returns a store that has an empty index of its own, and its name in
// the scratch directory.
func (s store) withIndex() (store, string) {
	name := "/" + rand.Text()
	return store{s.With("GIT_INDEX_FILE=" + scratchInside + name)}, name
}

// indexLine is the input with which update-index sets or removes a path.
func indexLine(name string, e entry) string {
	return fmt.Sprintf("%s %s\t%s", cmp.Or(e.Mode, "0"), cmp.Or(e.ID, strings.Repeat("0", 40)), name)
}

func (s store) setEntries(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return s.Given(lines, "\x00").Run("update-index", "-z", "--index-info")
}

// edit returns a snapshot with changes made to it.
func (s store) edit(tree string, changes []change) (string, error) {
	if len(changes) == 0 {
		return tree, nil
	}
	s, _ = s.withIndex()
	var lines []string
	for _, c := range changes {
		lines = append(lines, indexLine(c.Path, c.New))
	}
	if err := cmp.Or(s.Run("read-tree", tree), s.setEntries(lines)); err != nil {
		return "", err
	}
	return objectID(s.Git, "write-tree")
}

// contents reads any number of files from the store, one after the other, until
// done is called.
func (s store) contents() (content livetree.Content, done func(), err error) {
	requests, ask, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	answers, out := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = out.CloseWithError(s.From(requests).Stream(closing{out, ask}, "cat-file", "--batch"))
	}()
	in, rest := bufio.NewReader(answers), &io.LimitedReader{}
	content = func(id string) (io.Reader, int64, error) {
		_, _ = io.Copy(io.Discard, rest) // a failure shows below
		if _, err := io.WriteString(ask, id+"\n"); err != nil {
			return nil, 0, errStore
		}
		var size int64
		head, _ := in.ReadString('\n')
		if head == "\n" { // the end of the one before
			head, _ = in.ReadString('\n')
		}
		if _, err := fmt.Sscanf(head, id+" blob %d\n", &size); err != nil {
			return nil, 0, errStore
		}
		rest = &io.LimitedReader{R: in, N: size}
		return rest, size, nil
	}
	return content, func() {
		_, _ = ask.Close(), answers.Close()
		<-ended
		_ = requests.Close()
	}, nil
}

var errStore = errors.New("its content cannot be read from the store")

// closing closes a command's input when its output ends, which would otherwise
// be waited for if it ended early.
type closing struct {
	io.Writer
	input io.Closer
}

func (c closing) ReadFrom(r io.Reader) (int64, error) {
	defer c.input.Close()
	return io.Copy(c.Writer, r)
}
