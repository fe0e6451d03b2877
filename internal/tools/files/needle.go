package files

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// common lists the bytes of source code, roughly from the most frequent.
const common = " e\tt0ra,inso.cl/dupf)(xm1g_\"=h2vb:ASy{}TERIC3O4P6N8kMDw5L-F*[]U7V9B"

// needle is a literal to search for. The search goes by its rarest byte, where
// bytes.Index would go by its first.
type needle struct {
	text []byte
	rare int
}

func newNeedle(text string) needle {
	n, best := needle{text: []byte(text)}, -1
	for i := range len(text) {
		rank := strings.IndexByte(common, text[i])
		if rank < 0 {
			rank = len(common)
		}
		if rank > best {
			n.rare, best = i, rank
		}
	}
	return n
}

func (n needle) index(text []byte) int {
	for from, misses := 0, 0; from+len(n.text) <= len(text); misses++ {
		// The byte is not rare in this text.
		if misses > 16+from/16 {
			if at := bytes.Index(text[from:], n.text); at >= 0 {
				return from + at
			}
			break
		}
		at := bytes.IndexByte(text[from+n.rare:], n.text[n.rare])
		if at < 0 {
			break
		}
		if from += at; bytes.HasPrefix(text[from:], n.text) {
			return from
		}
		from++
	}
	return -1
}

// lower copies text over buffer with ASCII in lower case, eight bytes at a time.
func lower(buffer, text []byte) []byte {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	buffer = slices.Grow(buffer[:0], len(text))[:len(text)]
	i := 0
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		low := word &^ highs
		// Each sum carries into a byte's high bit from its threshold on.
		upper := (low + (0x80-'A')*ones) &^ (low + (0x7f-'Z')*ones) &^ word & highs
		binary.LittleEndian.PutUint64(buffer[i:], word|upper>>2)
	}
	for ; i < len(text); i++ {
		if buffer[i] = text[i]; 'A' <= text[i] && text[i] <= 'Z' {
			buffer[i] += 'a' - 'A'
		}
	}
	return buffer
}
