package tools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	defaultTimeout    = 2 * time.Minute
	defaultJobTimeout = time.Hour
	maxTimeout        = 24 * time.Hour

	defaultChars = 30_000
	maxChars     = 1_000_000
)

// limits are the arguments that every tool which runs something takes.
type limits struct {
	TimeoutMS      *int64 `json:"timeout_ms"`
	MaxOutputChars *int64 `json:"max_output_chars"`
}

func (l limits) check() error {
	if ms := l.TimeoutMS; ms != nil && (*ms < 1 || *ms > maxTimeout.Milliseconds()) {
		return fmt.Errorf("timeout_ms is out of range\nuse 1 to %d", maxTimeout.Milliseconds())
	}
	if l.MaxOutputChars != nil && *l.MaxOutputChars < 1 {
		return fmt.Errorf("max_output_chars is out of range\nuse 1 to %d", maxChars)
	}
	return nil
}

func (l limits) timeout(usual time.Duration) time.Duration {
	if l.TimeoutMS == nil {
		return usual
	}
	return time.Duration(*l.TimeoutMS) * time.Millisecond
}

func (l limits) chars() int {
	if l.MaxOutputChars == nil {
		return defaultChars
	}
	return int(min(*l.MaxOutputChars, maxChars))
}

// with runs a tool if its arguments are sound.
func with[A interface{ check() error }](raw json.RawMessage, run func(A) spec.Result) spec.Result {
	var args A
	err := decode(raw, &args)
	if err == nil {
		err = args.check()
	}
	if err != nil {
		return rejected("%v", err)
	}
	return run(args)
}

func object(raw json.RawMessage) (given map[string]json.RawMessage, err error) {
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, errors.New("the arguments are not a JSON object\npass them by name")
	}
	return given, nil
}

// decode fills a struct. Unlike encoding/json, it minds the case of a name.
func decode(raw json.RawMessage, into any) error {
	given, err := object(raw)
	if err != nil {
		return err
	}
	value := reflect.ValueOf(into).Elem()
	var names []string
	for _, field := range reflect.VisibleFields(value.Type()) {
		name := field.Tag.Get("json")
		if name == "" {
			continue
		}
		names = append(names, name)
		if data, ok := given[name]; ok && decodeValue(data, value.FieldByIndex(field.Index).Addr().Interface()) != nil {
			return fmt.Errorf("%s has the wrong type\npass %s", name, typeName(field.Type))
		}
	}
	for name := range given {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no argument called %q\nthis tool takes %s", shorten(name, 64), strings.Join(names, ", "))
		}
	}
	return nil
}

// decodeValue also takes 5000.0 and "5000" for a whole number, since models send both.
func decodeValue(data json.RawMessage, into any) error {
	switch into.(type) {
	case *int64, **int64:
		var number json.Number
		if json.Unmarshal(data, &number) != nil {
			break
		}
		if n, err := number.Float64(); err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53 {
			data = strconv.AppendInt(nil, int64(n), 10)
		}
	}
	return json.Unmarshal(data, into)
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list of strings"
	default:
		return "a whole number"
	}
}

// checkWords refuses what no program could be given.
func checkWords(name string, words ...string) error {
	const maxWord, maxAll = 128<<10 - 1, 512 << 10
	size := 0
	for _, word := range words {
		if strings.ContainsRune(word, 0) {
			return fmt.Errorf("%s holds a NUL character\nleave it out", name)
		}
		if size += len(word) + 8; len(word) > maxWord || size > maxAll {
			return fmt.Errorf("%s is too long\nwrite it to a file, and use that", name)
		}
	}
	return nil
}

func required(name, value string) error {
	if value == "" {
		return fmt.Errorf("%s is missing or empty\npass it as a string", name)
	}
	return nil
}
