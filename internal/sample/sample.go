// Package sample helps the tests that open what earlier releases have stored. See docs/formats.md.
package sample

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
)

// Unpack extracts a gzipped tar into a directory, as the caller's own files.
func Unpack(archive []byte, dir string) error {
	tar := exec.Command("tar", "--extract", "--gzip", "--no-same-owner", "--directory", dir)
	tar.Stdin = bytes.NewReader(archive)
	if said, err := tar.CombinedOutput(); err != nil {
		return fmt.Errorf("tar: %w: %s", err, said)
	}
	return nil
}

// Compare returns an error for each value in an old answer that today's lacks or has changed. Today's may have more
// fields. Answers are JSON values, or else text that must be equal. The fields in varying need only be there.
func Compare(today, old string, varying ...string) error {
	want, isJSON := decode(old)
	if !isJSON {
		return compare("the text", today, old, nil)
	}
	got, _ := decode(today)
	return compare("", got, want, varying)
}

func decode(answer string) (values []any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(answer))
	decoder.UseNumber()
	for {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF) && len(values) > 0
		}
		values = append(values, value)
	}
}

func compare(at string, got, want any, varying []string) (err error) {
	switch want := want.(type) {
	case map[string]any:
		fields, ok := got.(map[string]any)
		if !ok {
			break
		}
		for name, value := range want {
			if field, found := fields[name]; !found {
				err = errors.Join(err, fmt.Errorf("%s.%s is missing", at, name))
			} else if !slices.Contains(varying, name) {
				err = errors.Join(err, compare(at+"."+name, field, value, varying))
			}
		}
		return err
	case []any:
		items, ok := got.([]any)
		if !ok || len(items) != len(want) {
			break
		}
		for i := range want {
			err = errors.Join(err, compare(fmt.Sprintf("%s[%d]", at, i), items[i], want[i], varying))
		}
		return err
	default:
		if got == want {
			return nil
		}
	}
	return fmt.Errorf("%s is %#v, and was %#v", at, got, want)
}
