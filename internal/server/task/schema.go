package task

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/text"
)

// Schema is a JSON Schema that an answer must fit.
type Schema struct {
	text     string
	resolved *jsonschema.Resolved
}

// ParseSchema reads a file's content. It follows no reference to another file or a URL.
func ParseSchema(data []byte) (*Schema, error) {
	data, err := text.Normalize(data)
	if err != nil {
		return nil, err
	}
	compact, err := strictJSON(data)
	if _, is := errors.AsType[*json.SyntaxError](err); is {
		return nil, fmt.Errorf("%w\nwrite plain JSON, without comments, trailing commas or Markdown", err)
	} else if err != nil {
		return nil, err
	} else if compact[0] != '{' {
		return nil, errors.New(`a schema is a JSON object, such as {"type":"object"}`)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(compact, &schema); err != nil {
		if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is { // its own words are about Go's types
			keyword := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
			return nil, fmt.Errorf("it is not a JSON Schema: %q has a value of the wrong kind (%s)", keyword, wrong.Value)
		}
		return nil, fmt.Errorf("it is not a JSON Schema: %w", err)
	}
	if len(schema.Extra) > 0 && !saysSomething(gjson.ParseBytes(compact), schema.Extra) {
		return nil, errors.New(`it has no keyword such as "type" at its top, so any answer would fit` + "\ngive the schema itself, not an example or an object that holds it")
	}
	// The validator knows one spelling of each draft's address.
	if schema.Schema = strings.TrimSuffix(schema.Schema, "#"); strings.HasSuffix(schema.Schema, "/draft-07/schema") {
		schema.Schema += "#"
	}
	// The validator would find this out only after the task.
	bare, err := (&jsonschema.Schema{Schema: schema.Schema}).Resolve(nil)
	if err == nil {
		err = bare.Validate(nil)
	}
	if err == nil {
		err = vet(gjson.ParseBytes(compact))
	}
	s := &Schema{text: string(compact)}
	if err == nil {
		s.resolved, err = schema.Resolve(nil)
	}
	return s, err
}

// saysSomething reports whether a schema has a keyword that is known and does more than describe.
func saysSomething(schema gjson.Result, unknown map[string]any) bool {
	describing := strings.Fields("$schema $id $comment $defs definitions title description default examples")
	for name := range schema.ForEach {
		if _, is := unknown[name.Str]; !is && !slices.Contains(describing, name.Str) {
			return true
		}
	}
	return false
}

func (s *Schema) demand() string {
	return "End with a message that is one JSON value and nothing else. It must fit this JSON Schema:\n" + s.text
}

// fenced finds JSON in Markdown, which models write even when they are told not to.
var fenced = regexp.MustCompile("(?is)(?:^|\n)```(?:json)?\\s*\n(.*?)\n\\s*```")

// Fit returns the JSON in a message, on one line and with its numbers as they are written, or says why it will not do.
func (s *Schema) Fit(message string) (json.RawMessage, error) {
	if blocks := fenced.FindAllStringSubmatch(message, 2); len(blocks) == 1 {
		message = blocks[0][1]
	}
	answer, err := strictJSON([]byte(message))
	if err != nil {
		return nil, err
	}
	var value any
	if err = json.Unmarshal(answer, &value); err == nil {
		err = s.resolved.Validate(value)
	}
	if err != nil {
		return nil, fmt.Errorf("%.1000s", err.Error()) // it may quote the whole answer
	}
	return answer, nil
}

// strictJSON compacts one value, which every reader takes in the same way.
func strictJSON(data []byte) ([]byte, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty")
	} else if !utf8.Valid(data) {
		return nil, errors.New("it is not UTF-8")
	}
	if bad, is := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); is {
		return nil, fmt.Errorf("it is not JSON: line %d: %w", 1+bytes.Count(data[:max(bad.Offset-1, 0)], []byte("\n")), bad)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return nil, err
	}
	return compact.Bytes(), wire.CheckUnambiguous(compact.Bytes())
}
