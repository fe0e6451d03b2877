package output

import (
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// Page is a part of an output. Offsets count bytes from the output's start.
type Page struct {
	Text string `json:"text"`
	// Skipped counts the bytes before Text that were asked for, but not kept.
	Skipped    int64 `json:"skipped"`
	NextOffset int64 `json:"next_offset"`
	Total      int64 `json:"total"`
}

// Read returns up to limit characters of a stored output. total is its size, or 0
// if that was never recorded.
func Read(dir string, id, total, offset int64, limit int) Page {
	var tail []byte
	if total > 0 {
		tail, _ = os.ReadFile(filepath.Join(dir, tailName(id))) // most have none
	}
	return page(dir, id, total, tail, offset, limit)
}

func page(dir string, id, total int64, tail []byte, offset int64, limit int) Page {
	var data []byte
	if file, err := os.Open(filepath.Join(dir, headName(id))); err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			total = max(total, info.Size())
			data = make([]byte, max(0, min(info.Size()-offset, int64(utf8.UTFMax*(limit+1)))))
			n, _ := file.ReadAt(data, offset) // what cannot be read counts as skipped
			data = wholeRunes(data[:n])
		}
	}
	offset = min(offset, total)
	start := offset
	if len(data) == 0 {
		start = max(offset, total-int64(len(tail)))
		data = tail[int64(len(tail))-(total-start):]
	}
	whole := lastBytes(data, len(data))
	text := First(whole, limit)
	return Page{
		Text: strings.ToValidUTF8(string(text), "\uFFFD"), Skipped: start - offset,
		NextOffset: start + int64(len(data)-len(whole)+len(text)), Total: total,
	}
}
