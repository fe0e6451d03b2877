package terminal

import (
	"strings"
	"testing"
)

// Output arrives in pieces, so every result must hold wherever it is cut.
func TestScreenIsPutBackAsItWas(t *testing.T) {
	for _, c := range []struct{ output, enter, leave string }{
		{"plain", "\x1b[?1049h", "\x1b[2J\x1b[?1049l"},
		{"\x1b[?1049h\x1b[?1;25l", "\x1b7", "\x1b[2J\x1b8\x1b[?25l"},
		{"\x1b[?47h\x1b[?47l", "\x1b[?1049h", "\x1b[2J\x1b[?1049l"},
		{"\x1b[?1049h\x1b[?25l\x1bc", "\x1b[?1049h", "\x1b[2J\x1b[?1049l"},
		{"\x1b]0;[?1049h\a\x1b(B", "\x1b[?1049h", "\x1b[2J\x1b[?1049l"},
		{"\x1b[>1u", "\x1b[>0u", "\x1b[2J\x1b[<u\x1b[?1049l"},
		{"a\x1b[3", "\x18", "\x1b[2J\x1b[?1049l\x1b[3"},
		{"é\xe2\x82", "\x18", "\x1b[2J\x1b[?1049l\xe2\x82"},
	} {
		for cut := range len(c.output) {
			var s screen
			s.feed([]byte(c.output[:cut]))
			s.feed([]byte(c.output[cut:]))
			if !strings.Contains(s.enter(), c.enter) || s.leave() != c.leave {
				t.Errorf("%q cut at %d: enters with %q and leaves with %q", c.output, cut, s.enter(), s.leave())
			}
		}
	}
}

func TestEndlessSequenceTakesBoundedMemory(t *testing.T) {
	var s screen
	s.feed([]byte("\x1b]52;" + strings.Repeat("x", 10*maxSequence)))
	if len(s.pending) > maxSequence {
		t.Errorf("holds %d bytes", len(s.pending))
	}
	if s.feed([]byte("\x1b\\\x1b[?1049h")); !s.alternate {
		t.Error("missed the sequence after it")
	}
}

func TestDialogGetsPlainKeysUnderModifyOtherKeys(t *testing.T) {
	const on, off = "\x1b[>4;2m", "\x1b[>4;0m"
	for output, want := range map[string]bool{on: true, on + off: false, on + "\x1b[>4m": false, on + "\x1bc": false, "": false} {
		var s screen
		s.feed([]byte(output))
		if strings.Contains(s.enter(), off) != want || strings.Contains(s.leave(), on) != want {
			t.Errorf("after %q, a dialog begins with %q and ends with %q", output, s.enter(), s.leave())
		}
	}
}
