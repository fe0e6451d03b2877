package output

import (
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf8"
)

// Ends is Capture.Text for an ended output that read pages through, from offset on,
// where more than limit characters remain. The page's NextOffset is where the cut starts.
func Ends(dir string, id, offset int64, limit int, read func(offset int64, limit int) Page) (head Page, cut int64, path string) {
	head = read(offset, limit/2)
	wanted := limit - limit/2
	var tail []byte
	for at := head.NextOffset; at < head.Total; {
		next := read(at, 64<<10)
		if next.NextOffset <= at {
			break
		}
		if next.Skipped > 0 {
			tail = nil
		}
		// Bytes that were not kept can only be counted as a character each.
		cut += next.Skipped + int64(utf8.RuneCountInString(next.Text))
		tail = lastBytes(append(tail, next.Text...), utf8.UTFMax*wanted)
		at = next.NextOffset
	}
	tail = last(tail, wanted)
	cut -= int64(utf8.RuneCount(tail))
	path, where := locate(dir, id, fileSize(dir, headName(id)), head.Total)
	head.Text = joinEnds(head.Text, cut, where, tail)
	return head, cut, path
}

func joinEnds(head string, cut int64, where string, tail []byte) string {
	return fmt.Sprintf("%s\n[%d characters cut; %s]\n%s", head, cut, where, tail)
}

// locate words where an output is, of which the first file has kept bytes.
func locate(dir string, id, kept, total int64) (path, where string) {
	if kept == 0 {
		return "", "there was no room to keep them"
	}
	path = Inside + "/" + headName(id)
	if kept >= total {
		return path, "the whole output is in " + path
	}
	where = fmt.Sprintf("the first %d of %d bytes are in %s", kept, total, path)
	if size := fileSize(dir, tailName(id)); size > 0 {
		where += fmt.Sprintf(", and the last %d in %s/%s", size, Inside, tailName(id))
	}
	return path, where
}

func fileSize(dir, name string) int64 {
	info, err := os.Stat(filepath.Join(dir, name))
	if err != nil {
		return 0
	}
	return info.Size()
}
