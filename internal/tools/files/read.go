package files

import (
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	readLines     = 2000
	readLineChars = 2000
	// mostImage is 5 MiB in base64, which is as much as models take.
	mostImage = 5 << 20 / 4 * 3
)

func (c *call) read() (Reply, error) {
	path, err := c.locate(c.path, false)
	if err != nil {
		return Reply{}, err
	}
	reply, err := c.readFile(path)
	return reply, c.explain(err, path, false)
}

func (c *call) readFile(path string) (Reply, error) {
	file, err := c.open(path)
	if err != nil {
		return Reply{}, err
	}
	defer file.Close()
	lines := newLineReader()
	start, err := lines.begin(file)
	if err != nil {
		return Reply{}, err
	}
	if kind := imageType(start); kind != "" {
		return c.readImage(path, kind, lines)
	}
	if err := c.textual(path, start); err != nil {
		return Reply{}, err
	}
	return c.readLines(path, lines)
}

func (c *call) readImage(path, kind string, file io.Reader) (Reply, error) {
	data, err := io.ReadAll(io.LimitReader(file, mostImage+1))
	if err != nil {
		return Reply{}, err
	}
	if len(data) > mostImage {
		return Reply{}, fmt.Errorf("%s is an image of more than %d bytes\nmake a smaller copy, and read that", c.show(path), mostImage)
	}
	return Reply{Text: fmt.Sprintf("%s: %s, %d bytes", c.show(path), kind, len(data)), Image: &spec.Image{MediaType: kind, Data: data}}, nil
}

func (c *call) readLines(path string, lines *lineReader) (Reply, error) {
	p := c.newPage(readLines)
	p.offset, p.skip = max(c.offset, 1), 0
	number, valid := 0, true
	for !p.more {
		// A full page need not read its way through the next line to know of it.
		if p.left == 0 {
			_, err := lines.Peek(1)
			p.more = err == nil
			break
		}
		l, err := lines.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Reply{}, err
		}
		if number++; number < p.offset {
			continue
		}
		text, cut := l.shown(readLineChars)
		if p.add(fmt.Sprintf("%6d\t%s", number, text), cut) && cut == 0 {
			valid = valid && utf8.Valid(l.head)
		}
	}
	if number == 0 {
		return Reply{Text: c.show(path) + " is empty"}, nil
	}
	if p.shown == 0 {
		return Reply{}, fmt.Errorf("offset %d is past the end of %s, which has %s\nuse a smaller offset", p.offset, c.show(path), count(number, "line"))
	}
	if !valid {
		p.note("bytes that are not UTF-8 are shown as \uFFFD")
	}
	return p.reply("lines", ""), nil
}
