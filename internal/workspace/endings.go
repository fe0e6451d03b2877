package workspace

import "bytes"

// Git's attributes can give a clone other line endings than a checkout has, though
// neither has a change.

var crlf, lf = []byte("\r\n"), []byte("\n")

func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

func toLF(data []byte) []byte { return bytes.ReplaceAll(data, crlf, lf) }

// endings says which kinds of line ending a text has.
func endings(data []byte) (kinds struct{ crlf, lf bool }) {
	n := bytes.Count(data, crlf)
	kinds.crlf, kinds.lf = n > 0, bytes.Count(data, lf) > n
	return kinds
}

// withEndingsOf ends each line of an LF text as model ends the same line, and a
// new line like the one before it.
func withEndingsOf(model, data []byte) []byte {
	long := map[string][]bool{}
	for line := range bytes.Lines(model) {
		key := string(toLF(line))
		long[key] = append(long[key], bytes.HasSuffix(line, crlf))
	}
	first, _, _ := bytes.Cut(model, lf)
	isLong := bytes.HasSuffix(first, crlf[:1])
	var out []byte
	for line := range bytes.Lines(data) {
		body, ended := bytes.CutSuffix(line, lf)
		if seen := long[string(line)]; len(seen) > 0 {
			isLong, long[string(line)] = seen[0], seen[1:]
		}
		if ended && isLong {
			out = append(append(out, body...), crlf...)
		} else {
			out = append(out, line...)
		}
	}
	return out
}
