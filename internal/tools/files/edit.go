package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// mostEdit bounds a file before and after an edit, because it is held in memory.
	mostEdit = 32 << 20
	// mostPlaces is how many line numbers a message lists.
	mostPlaces = 10
)

func (c *call) edit() (Reply, error) {
	if c.oldText == c.newText {
		return Reply{}, rejected("old_string and new_string are the same\ngive the changed text as new_string")
	}
	path, err := c.locate(c.path, true)
	if err != nil {
		return Reply{}, err
	}
	var reply Reply
	err = c.change(path, func(file *os.File) ([]byte, error) {
		var data bytes.Buffer
		if info, err := file.Stat(); err == nil {
			data.Grow(int(min(info.Size(), mostEdit)) + 2*bytes.MinRead)
		}
		if _, err := data.ReadFrom(io.LimitReader(file, mostEdit+1)); err != nil {
			return nil, err
		}
		edited, said, err := c.edited(path, data.Bytes())
		reply.Text = said
		return edited, err
	})
	return reply, c.explain(err, path, true)
}

// edited returns a file's new content, and what to say of it.
func (c *call) edited(path string, data []byte) ([]byte, string, error) {
	tooLarge := fmt.Errorf("%s is, or would become, larger than %d MiB\nchange it in bash, with a program such as sed", c.show(path), mostEdit>>20)
	if len(data) > mostEdit {
		return nil, "", tooLarge
	}
	if err := c.textual(path, data); err != nil {
		return nil, "", err
	}
	s := newSubstitution(data, c.oldText, c.newText)
	found, lines := s.places(!c.replaceAll)
	switch {
	case found == 0:
		return nil, "", fmt.Errorf("old_string is not in %s (0 matches)\n%s", c.show(path), s.hint())
	case found > 1 && !c.replaceAll:
		return nil, "", fmt.Errorf("old_string has %d matches in %s, on %s\nadd the lines around the one you mean, or set replace_all", found, c.show(path), listed(found, lines))
	}
	edited, ok := s.apply(mostEdit)
	if !ok {
		return nil, "", tooLarge
	}
	return edited, fmt.Sprintf("edited %s: %s, on %s", c.show(path), count(found, "replacement"), listed(found, lines)), nil
}

func listed(found int, lines []int) string {
	if found == 1 {
		return "line " + strconv.Itoa(lines[0])
	}
	var words []string
	for _, n := range lines {
		words = append(words, strconv.Itoa(n))
	}
	if found > len(lines) {
		words = append(words, "…")
	}
	return "lines " + strings.Join(words, ", ")
}

// hint guesses why the old text was not found.
func (s *substitution) hint() string {
	if len(s.view) == 0 {
		return "the file is empty, so fill it with write"
	}
	if bytes.Contains(s.old, []byte("\uFFFD")) && !utf8.Valid(s.view) {
		return "\uFFFD stands for bytes that are not UTF-8, so match the text on one side of it"
	}
	if newlines(s.old) > 0 && newlines(s.view) == 0 && bytes.Contains(s.view, []byte("\r")) {
		return "the file's lines end with CR alone, so put CR in the place of each newline"
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(s.old), []byte("\n"))
	first = bytes.TrimSpace(first)
	if at := bytes.Index(s.view, first); at >= 0 && len(first) > 0 {
		return fmt.Sprintf("its first line is on line %d: read from there, and copy the text with its exact white space", 1+newlines(s.view[:at]))
	}
	return "read the file again, and copy the text exactly, without the line numbers"
}
