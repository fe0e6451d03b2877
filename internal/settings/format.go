// Package settings reads, filters and merges other programs' settings files.
package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/text"
)

// Doc is the content of a file. Its nested tables have the same type.
type Doc = map[string]any

// maxDepth bounds the work on a file that a sandbox wrote.
const maxDepth = 64

func isTOML(name string) bool { return strings.HasSuffix(name, ".toml") }

// Parse reads TOML if name says so, and otherwise JSON, which may have comments
// and trailing commas. Its errors repeat nothing of data, which may hold a key.
func Parse(name string, data []byte) (Doc, error) {
	data, err := text.Normalize(data)
	if err != nil {
		return nil, err
	}
	parse := parseJSON
	if isTOML(name) {
		parse = parseTOML
	}
	doc, err := parse(data)
	if err == nil && deeper(doc, maxDepth) {
		return nil, errors.New("it is nested too deeply")
	}
	return doc, err
}

func parseTOML(data []byte) (Doc, error) {
	// The decoder recurses, and running out of stack cannot be caught.
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{"))+bytes.Count(data, []byte(".")) > 50000 {
		return nil, errors.New("it holds too many tables")
	}
	doc := Doc{}
	err := toml.Unmarshal(data, &doc)
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := at.Position()
		return nil, fmt.Errorf("line %d is not valid TOML", line)
	} else if err != nil {
		return nil, errors.New("it is not valid TOML")
	}
	return doc, nil
}

func parseJSON(data []byte) (Doc, error) {
	data = plainJSON(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return Doc{}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var doc Doc
	err := decoder.Decode(&doc)
	if at, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not valid JSON", 1+bytes.Count(data[:min(int(at.Offset), len(data))], []byte("\n")))
	}
	if _, end := decoder.Token(); err != nil || doc == nil || !errors.Is(end, io.EOF) {
		return nil, errors.New("it is not one JSON object")
	}
	return doc, nil
}

// plainJSON blanks comments and trailing commas, and keeps every line in place.
func plainJSON(data []byte) []byte {
	out := bytes.Clone(data)
	comma := -1
	for i := 0; i < len(out); i++ {
		switch rest := out[i:]; {
		case bytes.HasPrefix(rest, []byte("//")):
			i += blank(rest, "\n") - 1
		case bytes.HasPrefix(rest, []byte("/*")):
			i += blank(rest, "*/") - 1
		case rest[0] <= ' ':
		case rest[0] == ',':
			comma = i
		case comma >= 0 && (rest[0] == '}' || rest[0] == ']'):
			out[comma], comma = ' ', -1
		case rest[0] == '"':
			for i++; i < len(out) && out[i] != '"'; i++ {
				if out[i] == '\\' {
					i++
				}
			}
			comma = -1
		default:
			comma = -1
		}
	}
	return out
}

// blank wipes the comment that data starts with, and returns its length.
func blank(data []byte, end string) int {
	size := len(data)
	if i := bytes.Index(data[2:], []byte(end)); i >= 0 {
		size = 2 + i + len(end)
	}
	for i := range size {
		if data[i] != '\n' {
			data[i] = ' '
		}
	}
	return size
}

func deeper(value any, limit int) bool {
	switch value := value.(type) {
	case Doc:
		for _, item := range value {
			if limit == 0 || deeper(item, limit-1) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if limit == 0 || deeper(item, limit-1) {
				return true
			}
		}
	}
	return false
}

// Format is the reverse of Parse.
func Format(name string, doc Doc) ([]byte, error) {
	if doc == nil {
		doc = Doc{}
	}
	if isTOML(name) {
		return toml.Marshal(doc)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(doc)
	return out.Bytes(), err
}
