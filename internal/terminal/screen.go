package terminal

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	escape      = 0x1b
	maxSequence = 4096
)

// scanner finds the escape sequences in a stream that comes in pieces.
type scanner struct {
	// pending is the sequence that has begun and not ended.
	pending []byte
}

// next takes one byte. It returns the sequence that the byte ends, if any, and
// whether the byte belongs to a sequence at all.
func (s *scanner) next(b byte) (sequence []byte, inside bool) {
	if len(s.pending) == 0 && b != escape {
		return nil, false
	}
	isString := len(s.pending) > 1 && strings.IndexByte("]PX^_", s.pending[1]) >= 0
	if b == escape && !isString {
		s.pending = s.pending[:0] // it abandons the one before
	}
	if len(s.pending) == maxSequence {
		s.pending = append(s.pending[:2], s.pending[maxSequence-1])
	}
	s.pending = append(s.pending, b)
	var ended bool
	switch n := len(s.pending); {
	case b == 0x18 || b == 0x1a: // cancel
		ended = true
	case n == 1:
	case isString:
		ended = b == '\a' || s.pending[n-2] == escape
	case n == 2:
		ended = b >= '0' && strings.IndexByte("[]PX^_", b) < 0
	case s.pending[1] == '[':
		ended = b >= '@'
	default:
		ended = b >= '0'
	}
	if ended {
		sequence, s.pending = s.pending, s.pending[:0]
	}
	return sequence, true
}

// screen follows as much of the terminal's state as a dialog has to put back.
type screen struct {
	scanner
	alternate, cursorHidden, extendedKeys bool
	// otherKeys is xterm's modifyOtherKeys, in which Ctrl-C may come as a sequence: "1", "2" or "".
	otherKeys string
	// tail is the start of a character whose other bytes are yet to come.
	tail []byte
}

func (s *screen) feed(output []byte) {
	s.tail = append(s.tail, output[max(0, len(output)-utf8.UTFMax):]...)
	start := len(s.tail) - 1
	for start > 0 && !utf8.RuneStart(s.tail[start]) {
		start--
	}
	if start < 0 || utf8.FullRune(s.tail[start:]) {
		start = len(s.tail)
	}
	s.tail = s.tail[:copy(s.tail, s.tail[start:])]

	for len(output) > 0 {
		if len(s.pending) == 0 {
			i := bytes.IndexByte(output, escape)
			if i < 0 {
				return
			}
			output = output[i:]
		}
		if sequence, _ := s.next(output[0]); sequence != nil {
			s.apply(sequence)
		}
		output = output[1:]
	}
}

func (s *screen) apply(sequence []byte) {
	final := sequence[len(sequence)-1]
	switch {
	case string(sequence) == "\x1bc":
		s.alternate, s.cursorHidden, s.extendedKeys, s.otherKeys = false, false, false, ""
	case final == 'm' && bytes.HasPrefix(sequence, []byte("\x1b[>4")):
		s.otherKeys = ""
		if level := string(sequence[4 : len(sequence)-1]); level == ";1" || level == ";2" {
			s.otherKeys = level[1:]
		}
	case final == 'u' && (bytes.HasPrefix(sequence, []byte("\x1b[>")) || bytes.HasPrefix(sequence, []byte("\x1b[="))):
		s.extendedKeys = true
	case (final == 'h' || final == 'l') && bytes.HasPrefix(sequence, []byte("\x1b[?")):
		for mode := range bytes.SplitSeq(sequence[3:len(sequence)-1], []byte(";")) {
			switch string(mode) {
			case "47", "1047", "1049":
				s.alternate = final == 'h'
			case "25":
				s.cursorHidden = final == 'l'
			}
		}
	}
}

// enter returns what turns any state of the terminal into a blank, plain screen.
func (s *screen) enter() string {
	const (
		abandonSequence = "\x18\x1b\\"
		showAtOnce      = "\x1b[?2026l"
		// Plain colours, the ordinary alphabet, no margins' origin, no insertion.
		plain = "\x1b[0m\x1b(B\x0f\x1b[?6l\x1b[4l\x1b[?25h"
	)
	out := abandonSequence + showAtOnce
	if s.alternate {
		out += "\x1b7"
	} else {
		out += "\x1b[?1049h" // the other screen, so that this one is kept as it is
	}
	if s.extendedKeys {
		out += "\x1b[>0u"
	}
	if s.otherKeys != "" {
		out += "\x1b[>4;0m"
	}
	return out + plain
}

// leave undoes enter. A program on the alternate screen then has to redraw.
func (s *screen) leave() string {
	out := "\x1b[2J"
	if s.extendedKeys {
		out += "\x1b[<u"
	}
	if s.otherKeys != "" {
		out += "\x1b[>4;" + s.otherKeys + "m"
	}
	if s.alternate {
		out += "\x1b8"
	} else {
		out += "\x1b[?1049l"
	}
	if s.cursorHidden {
		out += "\x1b[?25l"
	}
	if len(s.pending) > 0 {
		return out + string(s.pending)
	}
	return out + string(s.tail)
}
