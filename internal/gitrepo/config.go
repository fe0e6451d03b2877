package gitrepo

import (
	"errors"
	"fmt"
	"strings"
)

const maxConfigSize = 4 << 20

// Entry is one setting of a config file.
type Entry struct {
	// Key is "section.name" or "section.subsection.name". Only the subsection
	// keeps its case.
	Key string
	// Value is "true" for a key that stands alone.
	Value string
}

// Split returns the parts of the key.
func (e Entry) Split() (section, subsection, name string) {
	section, name, _ = strings.Cut(e.Key, ".")
	if i := strings.LastIndexByte(name, '.'); i >= 0 {
		return section, name[:i], name[i+1:]
	}
	return section, "", name
}

// ReadConfig returns the settings of one file, without following its includes.
func ReadConfig(path string) ([]Entry, error) {
	data, err := ReadFile(path, maxConfigSize)
	if err != nil {
		return nil, err
	}
	entries, err := parseConfig(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

// configParser consumes text that ends in a newline, which ends every token.
type configParser struct {
	text string
	pos  int
}

func parseConfig(data string) ([]Entry, error) {
	data = strings.ReplaceAll(strings.TrimPrefix(data, "\xef\xbb\xbf"), "\r\n", "\n")
	// Git cuts keys and values short at a NUL, and would see other settings than these.
	if strings.Contains(data, "\x00") {
		return nil, errors.New("holds a NUL byte")
	}
	p := configParser{text: data + "\n"}
	var entries []Entry
	prefix, size := "", 0
	for p.pos < len(p.text) {
		ok := true
		switch c := p.text[p.pos]; {
		case c == '\n' || isBlank(c):
			p.pos++
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			prefix, ok = p.header()
		case isLetter(c):
			entry := Entry{Key: prefix + p.word("-")}
			entry.Value, ok = p.value()
			entries = append(entries, entry)
			// Every key repeats its section's name, which may be long.
			if size += len(entry.Key) + 32; size > 4*maxConfigSize {
				return nil, errors.New("holds too many settings")
			}
		default:
			ok = false
		}
		if !ok {
			line := 1 + strings.Count(p.text[:min(p.pos, len(data))], "\n")
			return nil, fmt.Errorf("bad syntax near line %d", line)
		}
	}
	return entries, nil
}

func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func (p *configParser) next() byte {
	if p.pos == len(p.text) {
		return '\n'
	}
	p.pos++
	return p.text[p.pos-1]
}

func (p *configParser) skipLine() {
	p.pos += strings.IndexByte(p.text[p.pos:], '\n') + 1
}

func (p *configParser) word(punctuation string) string {
	start := p.pos
	for c := p.text[p.pos]; isLetter(c) || isDigit(c) || strings.IndexByte(punctuation, c) >= 0; c = p.text[p.pos] {
		p.pos++
	}
	return strings.ToLower(p.text[start:p.pos])
}

// header reads [section] or [section "subsection"], and returns its keys' prefix.
func (p *configParser) header() (string, bool) {
	p.pos++
	section := p.word("-.")
	c := p.next()
	if !isBlank(c) {
		return section + ".", c == ']' && section != ""
	}
	for isBlank(c) {
		c = p.next()
	}
	if c != '"' {
		return "", false
	}
	var subsection []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		subsection = append(subsection, c)
	}
	return section + "." + string(subsection) + ".", p.next() == ']'
}

// value reads from the end of a key to the end of its line.
func (p *configParser) value() (string, bool) {
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	if c != '=' {
		return "true", c == '\n'
	}
	var value []byte
	keep, quoted := 0, false // blanks past keep are trailing so far
	for {
		switch c = p.next(); {
		case c == '\n':
			return string(value[:keep]), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:keep]), true
		case !quoted && isBlank(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		default:
			if c = p.next(); c != '\n' {
				i := strings.IndexByte(`ntb\"`, c)
				if i < 0 {
					return "", false
				}
				value = append(value, "\n\t\b\\\""[i])
			}
		}
		keep = len(value)
	}
}
