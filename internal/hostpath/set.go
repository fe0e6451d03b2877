package hostpath

import "strings"

// Parent returns the directory of a clean, absolute path.
func Parent(path string) string {
	if i := strings.LastIndexByte(path, '/'); i > 0 {
		return path[:i]
	}
	return "/"
}

// Within reports whether path is dir or lies beneath it. Both are clean and
// absolute. Nothing is within "".
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// Tree maps clean, absolute paths to values that also apply beneath them.
type Tree[T any] map[string]T

// Nearest returns the deepest entry at or above path. Its cost depends on the
// path's depth, and not on the tree's size.
func (t Tree[T]) Nearest(path string) (root string, value T, ok bool) {
	for len(t) > 0 {
		if value, ok = t[path]; ok {
			return path, value, true
		}
		if path == "/" {
			break
		}
		path = Parent(path)
	}
	return "", value, false
}

// Holds reports whether there is an entry at or above path.
func (t Tree[T]) Holds(path string) bool {
	_, _, ok := t.Nearest(path)
	return ok
}

// Overlap reports whether either of two paths is Within the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }
