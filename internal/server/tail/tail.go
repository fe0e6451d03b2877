// Package tail keeps the end of a process's output, to say why it has failed.
package tail

import (
	"strings"
	"sync"
)

// Writer keeps the last Most bytes that are written to it. Its methods may be called concurrently.
type Writer struct {
	Most int

	mu   sync.Mutex
	kept []byte
}

func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.kept = append(w.kept, data[max(0, len(data)-w.Most):]...)
	w.kept = w.kept[max(0, len(w.kept)-w.Most):]
	return len(data), nil
}

// String leaves out what is not UTF-8, such as a character that the bound has cut.
func (w *Writer) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.ToValidUTF8(string(w.kept), "")
}
