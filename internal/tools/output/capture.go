package output

import (
	"bytes"
	"sync"
	"unicode/utf8"
)

// tailBytes is the least that is kept of the end of a long output.
const tailBytes = 256 << 10

// Capture takes a command's output as it streams, in bounded memory. What is not
// UTF-8 is replaced. Once it has more than its limit, it goes to a file too.
type Capture struct {
	store *Store
	id    int64
	limit int

	mu sync.Mutex
	// partial is the start of a character that the next write may complete.
	partial      []byte
	head, tail   []byte
	chars, bytes int64
	file         *file
	closed       bool
}

// Capture keeps limit characters of a call's output. With 0, all goes to the file.
func (s *Store) Capture(id int64, limit int) *Capture {
	return &Capture{store: s, id: id, limit: limit}
}

// Write never fails, so a full disk does not end a command.
func (c *Capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	data := p
	if len(c.partial) > 0 {
		data = append(c.partial, p...) //nolint:gocritic // partial is replaced below
	}
	whole := wholeRunes(data)
	c.partial = bytes.Clone(data[len(whole):])
	c.add(whole)
	return len(p), nil
}

func (c *Capture) add(p []byte) {
	if len(p) == 0 || c.closed {
		return
	}
	if !utf8.Valid(p) {
		p = bytes.ToValidUTF8(p, []byte("\uFFFD"))
	}
	c.chars += int64(utf8.RuneCount(p))
	c.bytes += int64(len(p))
	c.tail = append(c.tail, p...)
	switch {
	case c.file != nil:
		c.file.write(p)
	case c.chars > int64(c.limit):
		c.head = bytes.Clone(First(c.tail, c.limit/2))
		c.file = c.store.create(headName(c.id))
		c.file.write(c.tail)
	default:
		return
	}
	if kept := c.kept(); len(c.tail) > 2*kept {
		c.tail = append(c.tail[:0], lastBytes(c.tail, kept)...)
	}
}

func (c *Capture) kept() int { return max(tailBytes, utf8.UTFMax*c.limit) }

// Close ends the output. If the file was too small, a second one gets the end.
func (c *Capture) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.add(c.partial)
	c.closed = true
	if c.file == nil {
		return
	}
	if c.file.full {
		end := c.store.create(tailName(c.id))
		end.write(c.tail)
		end.close()
	}
	c.file.close()
}

// Text returns the head and the tail of a closed capture, the number of characters
// cut between them, and the path inside of the file that has them.
func (c *Capture) Text() (text string, cut int64, path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file == nil {
		return string(c.tail), 0, ""
	}
	cut = c.chars - int64(c.limit)
	path, where := locate(c.store.dir, c.id, c.file.size, c.bytes)
	return joinEnds(string(c.head), cut, where, last(c.tail, c.limit-c.limit/2)), cut, path
}

// Progress returns the number of bytes so far, and the end of the last line.
func (c *Capture) Progress() (int64, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	end := bytes.TrimRight(last(c.tail, 200), "\r\n")
	return c.bytes, string(end[bytes.LastIndexAny(end, "\r\n")+1:])
}

// Page returns a part of the output so far, as Read does of one that has ended.
func (c *Capture) Page(offset int64, limit int) Page {
	c.mu.Lock()
	defer c.mu.Unlock()
	return page(c.store.dir, c.id, c.bytes, c.tail, offset, limit)
}
