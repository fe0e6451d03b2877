package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
)

const followInterval = 100 * time.Millisecond

// Read calls each for every event in a sandbox's log, oldest first. It waits for
// more as long as follow returns true.
func Read(dir string, follow func() bool, each func(Event) error) error {
	// Files are told apart by identity, because rotation renames them.
	var done []*os.File
	defer func() {
		for _, file := range done {
			_ = file.Close()
		}
	}()
	for {
		more := follow()
		file, err := nextFile(dir, done)
		switch {
		case err != nil:
			return err
		case file == nil && !more:
			return nil
		case file == nil:
			time.Sleep(followInterval)
			continue
		}
		done = append(done, file)
		// Keep the first and the latest open, so that their inodes stay theirs.
		if len(done) > 4 {
			_ = done[1].Close()
			done = append(done[:1], done[2:]...)
		}
		growing := func() bool { return follow() && isAt(file, filepath.Join(dir, currentName)) }
		if err := readFile(file, growing, each); err != nil {
			return err
		}
	}
}

func isAt(file *os.File, path string) bool {
	open, _ := file.Stat()
	named, err := os.Stat(path)
	return err == nil && os.SameFile(open, named)
}

func nextFile(dir string, done []*os.File) (*os.File, error) {
names:
	for _, name := range []string{firstName, olderName, currentName} {
		path := filepath.Join(dir, name)
		for _, file := range done {
			if isAt(file, path) {
				continue names
			}
		}
		if file, err := os.Open(path); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return nil, nil
}

func readFile(file *os.File, growing func() bool, each func(Event) error) error {
	lines := bufio.NewReader(file)
	var line []byte
	for last := false; ; {
		part, err := lines.ReadBytes('\n')
		line = append(line, part...)
		if errors.Is(err, io.EOF) {
			if last {
				return nil
			}
			// One more pass, for what was written just before it stopped growing.
			if last = !growing(); !last {
				time.Sleep(followInterval)
			}
			continue
		}
		if err != nil {
			return err
		}
		var event Event
		if json.Unmarshal(line, &event) != nil && event.Version <= Version {
			event = Event{Version: Version, Kind: Gap, Reason: "a line is damaged, as by a crash or a full disk"}
		}
		if event.Version > Version {
			return fmt.Errorf("%s was written by a later Paddock, in format %d\nupgrade to read it", file.Name(), event.Version)
		}
		if err := each(event); err != nil {
			return err
		}
		line = line[:0]
	}
}

// String gives the event as one line that is safe to show.
func (e Event) String() string {
	words := []string{e.Time.Local().Format(time.DateTime), fmt.Sprintf("%-8s", e.Kind), e.Result, e.Secret, e.Method, e.Target + e.Path}
	for _, arg := range e.Args {
		words = append(words, text.Shell(arg))
	}
	if e.Status != nil {
		words = append(words, fmt.Sprint("status ", *e.Status))
	}
	if e.Reason != "" {
		words = append(words, "- "+e.Reason)
	}
	if e.Rule != "" {
		words = append(words, "["+strings.TrimSuffix(e.Rule+", from "+e.Origin, ", from ")+"]")
	}
	var line strings.Builder
	for _, word := range words {
		if word != "" {
			line.WriteString(" " + word)
		}
	}
	return text.Escape(strings.TrimSpace(line.String()))
}
