package workspace

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/workspace/livetree"
)

// ApplyRole is the hidden command that writes a child's changes inside its parent's sandbox.
const ApplyRole = "__apply"

// order is the first line of ApplyRole's input. The content of each write follows, after
// a line with its ID and size.
type order struct {
	// Start is the directory beneath Top that commands start in.
	Top, Start exact
	Temp       string
	Writes     []savedChange
}

// outcome is ApplyRole's output.
type outcome struct {
	// Begun says that the paths which are not listed have been written.
	Begun  bool
	Failed []failure
}

type failure struct {
	Path exact
	Why  string
}

func sendOrder(out io.Writer, o order, content livetree.Content) error {
	if err := json.NewEncoder(out).Encode(o); err != nil {
		return err
	}
	for _, c := range o.Writes {
		if c.New.Mode == livetree.Absent {
			continue
		}
		source, size, err := content(c.New.ID)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s %d\n", c.New.ID, size)
		}
		if err == nil {
			_, err = io.CopyN(out, source, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ApplyInside is ApplyRole's main function.
func ApplyInside(stdin io.Reader, stdout io.Writer) error {
	in := bufio.NewReader(stdin)
	var o order
	line, _ := in.ReadBytes('\n')
	if err := json.Unmarshal(line, &o); err != nil || o.Top == "" {
		return errors.New(ApplyRole + " is for a sandbox's supervisor to run")
	}
	tree, err := livetree.Open(string(o.Top))
	if err != nil {
		return err
	}
	defer tree.Close()
	writes, failed := fromSaved(o.Writes), map[string]error{}
	obstacles(tree, writes, failed)
	for _, c := range writes {
		// A cover on the file itself would otherwise show only once others are written.
		if c.Old.Regular() && errors.Is(unix.Access(string(o.Top)+"/"+c.Path, unix.W_OK), unix.EROFS) {
			failed[c.Path] = errors.New("it is read-only in the parent")
		}
	}
	result := outcome{Begun: len(failed) == 0}
	if result.Begun {
		failed = writeAll(tree, o.Temp, string(o.Start), writes, contentsIn(in))
	}
	for path, why := range failed {
		result.Failed = append(result.Failed, failure{exact(path), why.Error()})
	}
	return json.NewEncoder(stdout).Encode(result)
}

// contentsIn serves contents in the order in which they were sent, and skips those not asked for.
func contentsIn(in *bufio.Reader) livetree.Content {
	rest := &io.LimitedReader{R: in}
	return func(id string) (io.Reader, int64, error) {
		for {
			_, _ = io.Copy(io.Discard, rest) // a failure shows below
			var next string
			head, _ := in.ReadString('\n')
			if _, err := fmt.Sscanf(head, "%s %d\n", &next, &rest.N); err != nil {
				return nil, 0, errStore
			}
			if next == id {
				return rest, rest.N, nil
			}
		}
	}
}
