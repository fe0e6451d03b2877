package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// wrongKind names a value that is not of the kind that its key takes. The decoder would name Go's types instead.
func wrongKind(value any, t reflect.Type, key []string) error {
	if t == nil {
		return nil // an unknown key, which the decoder reports
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if fits, want := kindOf(value, t); !fits {
		return fmt.Errorf("%s: %s", strings.Join(key, "."), want)
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if fits, want := kindOf(item, t.Elem()); !fits {
				return fmt.Errorf("%s: item %d %s", strings.Join(key, "."), i+1, want)
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			inner := fieldsOf(t)[name]
			if t.Kind() == reflect.Map {
				inner = t.Elem()
			}
			if err := wrongKind(value[name], inner, append(key, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// kindOf says whether a value can be decoded into a type, and what could.
func kindOf(value any, t reflect.Type) (fits bool, want string) {
	got := reflect.ValueOf(value).Kind()
	if t == reflect.TypeFor[Duration]() {
		return got == reflect.String, errDuration.Error()
	}
	switch t.Kind() {
	case reflect.Map, reflect.Struct:
		return got == reflect.Map, "must be a table of keys"
	case reflect.Slice:
		return got == reflect.Slice, `must be a list, such as ["a", "b"]`
	case reflect.Bool:
		return got == reflect.Bool, "must be true or false, without quotes"
	case reflect.Int, reflect.Int64:
		return got == reflect.Int64, "must be a whole number, without quotes"
	case reflect.Float64:
		return got == reflect.Int64 || got == reflect.Float64, "must be a number, without quotes"
	default:
		return got == reflect.String, "must be a string, in quotes"
	}
}
