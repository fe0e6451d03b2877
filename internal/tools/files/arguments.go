package files

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// arguments holds those of every tool. A tool's parameters say which it takes.
type arguments struct {
	path, content, oldText, newText  string
	pattern, glob, mode, digest      string
	offset, limit, context, maxChars int
	replaceAll, ignoreCase, all      bool
}

// parameter is the one description from which both the schema and the check come.
type parameter struct {
	name, about string
	// into is a *string, an *int or a *bool.
	into     any
	required bool
	// least and most bound a number. A string with a least of 1 cannot be empty.
	least, most int
	choices     []string
}

const unbounded = 1 << 53

func (t tool) allParameters(a *arguments) []parameter {
	return append(t.parameters(a), parameter{
		name: "max_output_chars", into: &a.maxChars, least: 1, most: mostChars, about: "The most characters to return.",
	})
}

func (t tool) schema() json.RawMessage {
	properties, required := map[string]any{}, []string{}
	for _, p := range t.allParameters(new(arguments)) {
		property := map[string]any{"type": "string", "description": p.about}
		switch p.into.(type) {
		case *bool:
			property["type"] = "boolean"
		case *int:
			property["type"], property["minimum"] = "integer", p.least
			if p.most != unbounded {
				property["maximum"] = p.most
			}
		}
		if p.choices != nil {
			property["enum"] = p.choices
		}
		if properties[p.name] = property; p.required {
			required = append(required, p.name)
		}
	}
	// Plain values always encode.
	schema, _ := json.Marshal(map[string]any{"type": "object", "properties": properties, "required": required, "additionalProperties": false})
	return schema
}

func (t tool) decode(raw json.RawMessage) (arguments, error) {
	var a arguments
	var given map[string]any
	parameters := t.allParameters(&a)
	var names []string
	for _, p := range parameters {
		names = append(names, p.name)
	}
	takes := t.name + " takes " + strings.Join(names, ", ")
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return a, rejected("the arguments are not a JSON object\n%s", takes)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return a, rejected("unknown argument %.80q\n%s", name, takes)
		}
	}
	for _, p := range parameters {
		// Some models send null for what they leave out.
		if value := given[p.name]; value == nil && p.required {
			return a, rejected("missing argument %q\n%s", p.name, takes)
		} else if want, ok := p.set(value); value != nil && !ok {
			return a, rejected("argument %q must be %s\ncorrect it and call again", p.name, want)
		}
	}
	return a, nil
}

// set stores a value, and reports whether it is what the parameter wants.
func (p parameter) set(value any) (want string, ok bool) {
	switch into := p.into.(type) {
	case *bool:
		*into, ok = value.(bool)
		return "true or false", ok
	case *int:
		n, ok := value.(float64)
		// Some models put numbers in quotes.
		if quoted, isString := value.(string); isString {
			ok = json.Unmarshal([]byte(quoted), &n) == nil && quoted != "null"
		}
		if *into, want = int(n), fmt.Sprintf("a whole number from %d", p.least); p.most != unbounded {
			want += fmt.Sprintf(" to %d", p.most)
		}
		return want, ok && n == math.Trunc(n) && n >= float64(p.least) && n <= float64(p.most)
	case *string:
		*into, ok = value.(string)
		if p.choices != nil {
			return "one of " + strings.Join(p.choices, ", "), slices.Contains(p.choices, *into)
		}
		if p.least > 0 {
			return "a string that is not empty", *into != ""
		}
	}
	return "a string", ok
}
