package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Load reads a file over the defaults. With no path it returns them.
func Load(path string) (*Config, error) {
	c := Default()
	if path == "" {
		return c, nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = text.Normalize(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	var written map[string]any
	if err := toml.Unmarshal(data, &written); err != nil {
		return nil, policy.SyntaxError(err, data, path)
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(c); err != nil {
		if wrong := wrongKind(written, reflect.TypeFor[Config](), nil); wrong != nil {
			return nil, fmt.Errorf("%s: %w", path, wrong)
		}
		return nil, reword(err, path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	c.file = filepath.Join(dir, filepath.Base(path))
	anchor(reflect.ValueOf(c).Elem(), dir)
	if err := cmp.Or(checkWritten(written, reflect.TypeFor[Config](), nil), c.check()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func reword(err error, path string) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: unknown key %s\ndid you mean %s?", path, line, strings.Join(first.Key(), "."), nearest(first.Key()))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("%s:%d: %s", path, line, strings.TrimPrefix(bad.Error(), "toml: "))
	}
	return fmt.Errorf("%s: %w", path, err)
}

// nearest follows a key as far as it is known, and ends it with the name that is most like its next part.
func nearest(key []string) string {
	table := reflect.TypeFor[Config]()
	for i, part := range key {
		for table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
			table = table.Elem()
		}
		if table.Kind() == reflect.Map {
			table = table.Elem()
			continue
		} else if table.Kind() != reflect.Struct {
			return strings.Join(key[:i], ".")
		}
		fields := fieldsOf(table)
		if table = fields[part]; table == nil {
			return strings.Join(append(slices.Clip(key[:i]), policy.Nearest(part, slices.Sorted(maps.Keys(fields)))), ".")
		}
	}
	return strings.Join(key, ".")
}

// fieldsOf returns a struct's keys.
func fieldsOf(table reflect.Type) map[string]reflect.Type {
	if table.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(table) {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
}
