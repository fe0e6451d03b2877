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
	if err != nil {
		return nil, err
	} else if compact[0] != '{' {
		return nil, errors.New(`a schema is a JSON object, such as {"type":"object"}`)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(compact, &schema); err != nil {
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

// strictJSON compacts one value. It refuses a name that comes twice, since the next reader may take the one that was not checked.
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
	return compact.Bytes(), checkOnce(gjson.ParseBytes(compact.Bytes()), 0)
}

func checkOnce(value gjson.Result, depth int) error {
	const mostDepth = 100
	if value.Type != gjson.JSON {
		return nil
	} else if depth == mostDepth {
		return fmt.Errorf("it is nested more than %d deep", mostDepth)
	}
	had := map[string]bool{}
	for name, part := range value.ForEach {
		if value.IsObject() && had[name.Str] {
			return fmt.Errorf("the name %.100q comes twice in one object", name.Str)
		} else if err := checkOnce(part, depth+1); err != nil {
			return err
		}
		had[name.Str] = true
	}
	return nil
}

var (
	// inPlace are the keywords whose schemas apply to the same value, and within those for its parts or for references.
	inPlace = strings.Fields("allOf anyOf oneOf not if then else dependentSchemas dependencies")
	within  = strings.Fields(`properties patternProperties additionalProperties unevaluatedProperties propertyNames
		items prefixItems additionalItems unevaluatedItems contains $defs definitions`)
	// named are those among them that hold a schema for each name.
	named = strings.Fields("dependentSchemas dependencies properties patternProperties $defs definitions")
	types = strings.Fields("object array string number integer boolean null")
)

// parts returns a schema's subschemas under some keywords.
func parts(schema gjson.Result, keywords []string) (all []gjson.Result) {
	for name, value := range schema.ForEach {
		switch {
		case !slices.Contains(keywords, name.Str):
		case value.IsArray() || slices.Contains(named, name.Str):
			for _, part := range value.ForEach {
				all = append(all, part)
			}
		default:
			all = append(all, value)
		}
	}
	return all
}

// vet refuses what the validator takes, but would never be content with or would follow for ever.
func vet(root gjson.Result) error {
	// Schemas with the same text lead to the same places.
	open, done := map[string]bool{}, map[string]bool{}
	var circles func(schema gjson.Result) bool
	circles = func(schema gjson.Result) bool {
		if open[schema.Raw] || done[schema.Raw] {
			return !done[schema.Raw]
		}
		open[schema.Raw] = true
		next := parts(schema, inPlace)
		if pointer, is := strings.CutPrefix(schema.Get("$ref").Str, "#"); is {
			next = append(next, pointedAt(root, pointer))
		}
		done[schema.Raw] = !slices.ContainsFunc(next, circles)
		return !done[schema.Raw]
	}
	for todo := []gjson.Result{root}; len(todo) > 0; todo = todo[1:] {
		schema := todo[0]
		for _, kind := range schema.Get("type").Array() {
			if !slices.Contains(types, kind.Str) {
				return fmt.Errorf("%.100s is not a type; the types are %s", kind.Raw, strings.Join(types, ", "))
			}
		}
		if circles(schema) {
			return errors.New("a $ref leads back to itself")
		}
		todo = slices.Concat(todo, parts(schema, inPlace), parts(schema, within))
	}
	return nil
}

// pointedAt follows a JSON Pointer. An anchor's name leads nowhere.
func pointedAt(value gjson.Result, pointer string) gjson.Result {
	steps := strings.Split(pointer, "/")
	if steps[0] != "" {
		return gjson.Result{}
	}
	for _, step := range steps[1:] {
		value = value.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
	}
	return value
}
