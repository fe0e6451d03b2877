package capped

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func write(t *testing.T, to io.Writer, data string) {
	t.Helper()
	if n, err := io.WriteString(to, data); n != len(data) || err != nil {
		t.Fatalf("writing %q: got %d and %v", data, n, err)
	}
}

func TestOnlyTheStartIsKept(t *testing.T) {
	h := Head{Most: 4}
	for _, step := range []struct {
		data, want string
		cut        bool
	}{{"ab", "ab", false}, {"cd", "abcd", false}, {"e", "abcd", true}, {"", "abcd", true}} {
		if write(t, &h, step.data); h.String() != step.want || h.Cut() != step.cut {
			t.Errorf("%+v: got %q, and cut is %v", step, h.String(), h.Cut())
		}
	}
}

func TestOnlyTheEndIsKept(t *testing.T) {
	w := Tail{Most: 4}
	for _, step := range [][2]string{{"ab", "ab"}, {"cde", "bcde"}, {"0123456789", "6789"}, {"éxyz", "xyz"}} {
		if write(t, &w, step[0]); w.Text() != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], w.Text(), step[1])
		}
	}
	if got := string(w.Bytes()); got != "\xa9xyz" {
		t.Errorf("the bytes are %q", got)
	}
}

func TestNothingPassesOnceALimitIsExceeded(t *testing.T) {
	var out strings.Builder
	tooMuch := errors.New("too much")
	write(t, Limit(io.Discard, 4, tooMuch), "abcd")
	w := Limit(&out, 4, tooMuch)
	write(t, w, "abc")
	for _, data := range []string{"de", "d"} {
		if _, err := io.WriteString(w, data); !errors.Is(err, tooMuch) || out.String() != "abc" {
			t.Errorf("after %q: got %v and %q", data, err, out.String())
		}
	}
}
