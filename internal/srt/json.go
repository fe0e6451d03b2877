package srt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/text"
)

// decode reads a JSON object that may have comments and trailing commas.
func decode(data []byte, source string) (settings map[string]any, err error) {
	where := text.Escape(source)
	if data, err = text.Normalize(data); err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	blankExtras(data)
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, fmt.Errorf("%s: the file is empty\nname a settings file, such as ~/.srt-settings.json", where)
	}
	err = json.Unmarshal(data, &settings)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("%s:%d: not valid JSON: %s\ncorrect the line; it needs plain spaces and straight double quotes", where, line, text.Escape(err.Error()))
	}
	if err != nil || settings == nil {
		return nil, fmt.Errorf("%s: the file is not a JSON object\nname a settings file, such as ~/.srt-settings.json", where)
	}
	return settings, nil
}

// blankExtras turns comments and trailing commas into spaces, so lines keep their numbers.
func blankExtras(data []byte) {
	comma := -1
	for i := 0; i < len(data); i++ {
		switch c, rest := data[i], data[i:]; {
		case bytes.HasPrefix(rest, []byte("//")):
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			blank(line)
		case bytes.HasPrefix(rest, []byte("/*")):
			if end := bytes.Index(rest[2:], []byte("*/")); end >= 0 {
				blank(rest[:end+4])
			} else {
				return
			}
		case c == ',':
			comma = i
		case (c == ']' || c == '}') && comma >= 0:
			data[comma], comma = ' ', -1
		case c == '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			comma = -1
		case c > ' ':
			comma = -1
		}
	}
}

func blank(comment []byte) {
	for i, c := range comment {
		if c != '\n' {
			comment[i] = ' '
		}
	}
}
