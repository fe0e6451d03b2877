package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// Field tells a field that was left out from one that is null, as an update must.
type Field[T any] struct {
	Given, Null bool
	Value       T
}

// Set reports whether the field has a value.
func (f Field[T]) Set() bool { return f.Given && !f.Null }

func (f *Field[T]) open(null bool) any {
	f.Given, f.Null = true, null
	return &f.Value
}

// Decode reads a request's JSON, or a part of it whose path is at. Unlike encoding/json, it refuses
// every field that into lacks, minds the case of names, and gives the path of what is wrong.
// Keep a union as a json.RawMessage, and decode it again once Variant has told its type.
func Decode(data []byte, into any, at string) error {
	if !utf8.Valid(data) {
		return Invalid("%s: is not UTF-8", cmp.Or(at, "the body"))
	}
	if !json.Valid(data) {
		return Invalid("%s: is not valid JSON: %v", cmp.Or(at, "the body"), json.Unmarshal(data, new(json.RawMessage)))
	}
	return decode(bytes.TrimSpace(data), reflect.ValueOf(into).Elem(), at)
}

// Variant returns the type of a union's member.
func Variant(data json.RawMessage, at string) (string, error) {
	var fields map[string]json.RawMessage
	var kind string
	if json.Unmarshal(data, &fields) != nil || json.Unmarshal(fields["type"], &kind) != nil || kind == "" {
		return "", Invalid("%s: must be an object with a type", at)
	}
	return kind, nil
}

func decode(data json.RawMessage, into reflect.Value, at string) error {
	null := string(data) == "null"
	switch target := into.Addr().Interface().(type) {
	case interface{ open(bool) any }:
		return decode(data, reflect.ValueOf(target.open(null)).Elem(), at)
	case *json.RawMessage:
		if !null {
			*target = data
		}
		return nil
	case json.Unmarshaler:
		return mistyped(target.UnmarshalJSON(data), into, at)
	}
	if null {
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(data, into.Elem(), at)
	case reflect.Struct:
		return decodeStruct(data, into, at)
	case reflect.Slice:
		if into.Type().Elem().Kind() != reflect.Uint8 {
			return decodeList(data, into, at)
		}
	}
	return mistyped(json.Unmarshal(data, into.Addr().Interface()), into, at)
}

func decodeList(data json.RawMessage, into reflect.Value, at string) error {
	// A list of tiny items would otherwise cost far more than its bytes.
	const most = 2000
	var items []json.RawMessage
	list := json.NewDecoder(bytes.NewReader(data))
	if start, _ := list.Token(); start != json.Delim('[') {
		return Invalid("%s: must be a list", at)
	}
	for list.More() {
		var item json.RawMessage
		if len(items) == most || list.Decode(&item) != nil { // the whole is valid JSON
			return Invalid("%s: has more than %d items", at, most)
		}
		items = append(items, item)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, into.Index(i), fmt.Sprintf("%s[%d]", at, i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeStruct(data json.RawMessage, into reflect.Value, at string) error {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(data, &given); err != nil {
		return mistyped(err, into, at)
	}
	known := map[string][]int{}
	for _, field := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			known[name] = field.Index
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		path := strings.TrimPrefix(fmt.Sprintf("%s.%.100s", at, name), ".")
		if known[name] == nil {
			return Unsupported(path, "the fields here are: "+cmp.Or(strings.Join(slices.Sorted(maps.Keys(known)), ", "), "none"))
		}
		if err := decode(given[name], into.FieldByIndex(known[name]), path); err != nil {
			return err
		}
	}
	return nil
}

func mistyped(err error, into reflect.Value, at string) error {
	if _, worded := errors.AsType[*Error](err); worded || err == nil {
		return err
	}
	want := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Struct: "an object",
		reflect.Int: "a whole number", reflect.Int64: "a whole number", reflect.Float64: "a number",
	}[into.Kind()]
	if _, own := into.Addr().Interface().(json.Unmarshaler); own || want == "" {
		// The error may quote a value, and that may be a credential.
		return Invalid("%s: has the wrong type or form", cmp.Or(at, "the body"))
	}
	return Invalid("%s: must be %s", cmp.Or(at, "the body"), want)
}
