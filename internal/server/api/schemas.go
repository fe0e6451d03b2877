package api

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
)

// schemas makes JSON Schemas from the types that are decoded and encoded.
type schemas struct {
	named node
	names map[usage]string
}

// usage tells a type in a request, which refuses unknown fields, from the same in an answer, which has required ones.
type usage struct {
	reflect.Type
	input bool
}

func newSchemas() *schemas { return &schemas{node{}, map[usage]string{}} }

func (s *schemas) of(t reflect.Type, input bool) node {
	switch t {
	case nil, reflect.TypeFor[json.RawMessage]():
		return node{}
	case reflect.TypeFor[time.Time]():
		return node{"type": "string", "format": "date-time"}
	case reflect.TypeFor[[]byte]():
		return node{"type": "string", "contentMediaType": "application/octet-stream"}
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return orNull(s.of(t.Elem(), input))
	case kind == reflect.String:
		return node{"type": "string"}
	case kind == reflect.Bool:
		return node{"type": "boolean"}
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return node{"type": "integer"}
	case kind == reflect.Float64:
		return node{"type": "number"}
	case kind == reflect.Slice:
		return node{"type": "array", "items": s.of(t.Elem(), input)}
	case kind == reflect.Map:
		return node{"type": "object", "additionalProperties": s.of(t.Elem(), input)}
	case kind != reflect.Struct, input && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return node{}
	case strings.HasPrefix(t.Name(), "Field["):
		value, _ := t.FieldByName("Value")
		return orNull(s.of(value.Type, input))
	case t.Name() == "":
		return s.object(t, input)
	}
	return node{"$ref": "#/components/schemas/" + s.name(usage{t, input})}
}

func orNull(schema node) node {
	if len(schema) == 0 {
		return schema
	} else if kind, ok := schema["type"].(string); ok {
		schema["type"] = []string{kind, "null"}
		return schema
	}
	return node{"anyOf": []node{schema, {"type": "null"}}}
}

// name adds a type to the components. Page[wire.Agent] is AgentPage.
func (s *schemas) name(u usage) string {
	if name, ok := s.names[u]; ok {
		return name
	}
	name := regexp.MustCompile(`^(\w+)\[.*?(\w+)\]+$`).ReplaceAllString(u.Name(), "${2}${1}")
	name = strings.ToUpper(name[:1]) + name[1:]
	if u.input && !strings.HasSuffix(name, "Params") {
		name += "Params"
	}
	for s.named[name] != nil {
		name += "_"
	}
	s.names[u], s.named[name] = name, node{} // it may hold itself
	s.named[name] = s.object(u.Type, u.input)
	return name
}

func (s *schemas) object(t reflect.Type, input bool) node {
	properties, required := node{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		properties[name] = s.of(field.Type, input)
		if !strings.Contains(options, "omit") && !slices.Contains(required, name) {
			required = append(required, name)
		}
	}
	schema := node{"type": "object", "properties": properties}
	if input {
		schema["additionalProperties"] = false
	} else if !t.Implements(reflect.TypeFor[json.Marshaler]()) {
		schema["required"] = required
	}
	return schema
}
