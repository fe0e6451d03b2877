// Package capped has writers for output whose size someone else chooses.
package capped

import (
	"io"
	"strings"
	"sync"
)

// Head keeps the first Most bytes that are written to it, and drops the rest.
// Its methods may be called concurrently.
type Head struct {
	Most int

	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (h *Head) Write(data []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	room := h.Most - len(h.kept)
	h.cut = h.cut || len(data) > room
	h.kept = append(h.kept, data[:min(len(data), room)]...)
	return len(data), nil
}

// Bytes returns what has been kept.
func (h *Head) Bytes() []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.kept
}

func (h *Head) String() string { return string(h.Bytes()) }

// Cut reports whether anything has been dropped.
func (h *Head) Cut() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cut
}

// Tail keeps the last Most bytes that are written to it. Its methods may be called concurrently.
type Tail struct {
	Most int

	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data[max(0, len(data)-t.Most):]...)
	t.kept = t.kept[max(0, len(t.kept)-t.Most):]
	return len(data), nil
}

// Bytes returns what has been kept.
func (t *Tail) Bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.kept
}

// Text leaves out what is not UTF-8, such as a character that the bound has cut.
func (t *Tail) Text() string { return strings.ToValidUTF8(string(t.Bytes()), "") }

// Limit passes at most size bytes on to out. The write that would exceed that, and
// every later one, fails with tooMuch.
func Limit(out io.Writer, size int64, tooMuch error) io.Writer { return &limited{out, size, tooMuch} }

type limited struct {
	out     io.Writer
	left    int64
	tooMuch error
}

func (l *limited) Write(data []byte) (int, error) {
	if l.left -= int64(len(data)); l.left < 0 {
		return 0, l.tooMuch
	}
	return l.out.Write(data)
}
