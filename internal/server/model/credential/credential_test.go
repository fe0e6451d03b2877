package credential

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/seeded"
)

var variables = map[string]string{"A": "alpha", "A_1": "$A$$", "BANG": "!false", "LINES": "a\nb"}

func getenv(name string) string { return variables[name] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestValues(t *testing.T) {
	resolver := Resolver{Getenv: getenv}
	for value, want := range map[Value]string{
		"sk-1": "sk-1", "A": "A", "$A": "alpha", "x${A}y-$A": "xalphay-alpha", "$A_1": "$A$$", "$BANG": "!false", "$$A": "$A", "$$$A": "$alpha",
		"$!false": "!false", "a!b": "a!b", "a$": "a$", "$1${}${A": "$1${}${A",
		" sk-1\r\n": "sk-1", //nolint:gocritic // the blanks are the case
	} {
		if got, err := resolver.Resolve(t.Context(), value); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", string(value), got, err, want)
		}
	}
	for value, want := range map[Value]string{
		"$UNSET": "unset", "sk-${UNSET}": "unset", "$Ab": "unset", "": "empty", "$LINES": "one line", "sk\u200b": "ASCII", "!echo sk": "allow_commands",
	} {
		if got, err := resolver.Resolve(t.Context(), value); got != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v, want an error with %q", string(value), got, err, want)
		}
	}
}

func TestAnyKeyCanBeWrittenAmongVariables(t *testing.T) {
	resolver := Resolver{Getenv: getenv}
	seeded.Check(t, func(r *rapid.T) {
		var value, want string
		unset := false
		for range rapid.IntRange(1, 5).Draw(r, "parts") {
			if name := rapid.SampledFrom([]string{"", "", "", "A", "A_1", "BANG", "UNSET"}).Draw(r, "name"); name != "" {
				value, want, unset = value+"${"+name+"}", want+variables[name], unset || name == "UNSET"
				continue
			}
			literal := rapid.StringMatching(`[$!{}A_1a-]{1,8}`).Draw(r, "literal")
			value, want = value+strings.NewReplacer("$", "$$", "!", "$!").Replace(literal), want+literal
		}
		got, err := resolver.Resolve(t.Context(), Value(value))
		if unset && (got != "" || !errors.Is(err, ErrUnset)) || !unset && (got != want || err != nil) {
			r.Fatalf("%q: got %q, %v, want %q", value, got, err, want)
		}
	})
}

func TestAValueIsNeverPrinted(t *testing.T) {
	resolver := Resolver{Getenv: getenv}
	seeded.Check(t, func(r *rapid.T) {
		value := Value(rapid.StringMatching(`[$!{\n]{0,3}SECRET[$!}é]{0,3}`).Draw(r, "value"))
		_, err := resolver.Resolve(t.Context(), value)
		if shown := fmt.Sprintf("%v %#v %+v %v", value, value, Entry{Value: value}, err); strings.Contains(shown, "SECRET") {
			r.Fatal(shown)
		}
	})
}

func TestACommandRunsOnceAndOnlyIfAllowed(t *testing.T) {
	runs := filepath.Join(t.TempDir(), "runs")
	value := Value(fmt.Sprintf("!echo >>%q; wc -l <%[1]q", runs))
	if _, err := (&Resolver{}).Resolve(t.Context(), value); !errors.Is(err, ErrCommands) {
		t.Fatalf("got %v", err)
	}
	resolver := Resolver{AllowCommands: true, timeout: time.Minute}
	for _, want := range []string{"1", "2"} {
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() {
				if got, err := resolver.Resolve(t.Context(), value); got != want || err != nil {
					t.Errorf("got %q, %v, want %s", got, err, want)
				}
			})
		}
		all.Wait()
		resolver.Forget(value, want)
	}
	for _, value := range []Value{"!echo SECRET; echo SECRET >&2; exit 3", "!echo SECRET; echo SECRET", "!true", "! "} {
		if got, err := resolver.Resolve(t.Context(), value); got != "" || err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %q, %v", string(value), got, err)
		}
	}
}

func TestASlowCommandIsKilledWithItsChildren(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	must(t, syscall.Mkfifo(path, 0o600))
	closed := make(chan []byte)
	go func() {
		said, _ := os.ReadFile(path) // it ends when the child does
		closed <- said
	}()
	resolver := Resolver{AllowCommands: true, timeout: 3 * time.Second}
	_, err := resolver.Resolve(t.Context(), Value(fmt.Sprintf("!(echo up; exec sleep 600) >%q & wait", path)))
	if err == nil || !strings.Contains(err.Error(), "did not finish in 10s") {
		t.Errorf("got %v", err)
	}
	select {
	case said := <-closed:
		if string(said) != "up\n" {
			t.Errorf("the child has said %q", said)
		}
	case <-time.After(time.Minute):
		t.Error("the child is still running")
	}
}

func TestWritersLoseNothingAndReadersSeeWholeFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			err := Change(dir, func(entries map[string]Entry) error { entries[fmt.Sprint(i)] = Entry{Value: "key"}; return nil })
			if entries, unread := Load(dir); err != nil || unread != nil || entries[fmt.Sprint(i)].Value != "key" {
				t.Errorf("writer %d: got %v, %v, %v", i, entries, err, unread)
			}
		})
	}
	all.Wait()
	info, err := os.Stat(filepath.Join(dir, FileName))
	must(t, err)
	if entries, _ := Load(dir); len(entries) != 20 || info.Mode() != 0o600 {
		t.Errorf("got %d entries, and the mode %v", len(entries), info.Mode())
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const good = "{\n\"format\": 1,\n\"providers\": {\"p\": {\"value\": \"SECRET\", \"base_url\": \"u\"}}\n}\n"
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	for saved, want := range map[string]string{
		good: "", "\ufeff" + good: "", strings.ReplaceAll(good, "\n", " \r\n"): "",
		good[:50]: "damaged", strings.Replace(good, "}}", "},}", 1): "line 3", good + good: "damaged", "": "damaged", "{}": "damaged", strings.Replace(good, `"value"`, `"SECRET"`, 1): "damaged",
		`{"format": 1, "providers": null}`: "damaged", `{"format": 2, "more": 1}`: "upgrade", "\xff\xfe{\x00": "UTF-16",
	} {
		must(t, os.WriteFile(path, []byte(saved), 0o600))
		entries, err := Load(dir)
		if want == "" {
			if err != nil || entries["p"] != (Entry{"SECRET", "u"}) {
				t.Errorf("%q: got %v, %v", saved, entries, err)
			}
			continue
		}
		err = Change(dir, func(map[string]Entry) error { return nil })
		if kept, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") || string(kept) != saved {
			t.Errorf("%q: got %v, want %s and no change", saved, err, want)
		}
	}
	must(t, errors.Join(os.WriteFile(path, []byte(good), 0o600), os.Chmod(path, 0o640)))
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("got %v", err)
	}
}
