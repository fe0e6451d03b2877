package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Path is a file's name. In the file, a relative one is relative to the file's directory.
type Path string

// Duration is written as "90s", "12h" or "30d".
type Duration time.Duration

var errDuration = errors.New(`must be a duration such as "90s", "12h" or "30d"`)

// UnmarshalText reads a duration that is not negative.
func (d *Duration) UnmarshalText(text []byte) error {
	value, err := time.ParseDuration(string(text))
	if digits, ok := strings.CutSuffix(string(text), "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		value = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || value < 0 {
		return errDuration
	}
	*d = Duration(value)
	return nil
}

// anchor makes every Path in a value absolute.
func anchor(value reflect.Value, dir string) {
	switch value.Kind() {
	case reflect.String:
		if path := value.String(); value.Type() == reflect.TypeFor[Path]() && path != "" && !filepath.IsAbs(path) {
			value.SetString(filepath.Join(dir, path))
		}
	case reflect.Struct:
		for field, part := range value.Fields() {
			if field.IsExported() {
				anchor(part, dir)
			}
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			entry := reflect.New(value.Type().Elem()).Elem()
			entry.Set(value.MapIndex(key))
			anchor(entry, dir)
			value.SetMapIndex(key, entry)
		}
	}
}
