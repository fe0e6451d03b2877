package text

import (
	"errors"
	"os/exec"
	"testing"
)

func TestEscape(t *testing.T) {
	for in, want := range map[string]string{
		"café 日本":       "café 日本",
		"a\x1b[2Jb\n":   `a\x1b[2Jb\n`,
		"\xff\u202eabc": `\xff\u202eabc`,
		"\u009b31m":     `\u009b31m`,
	} {
		if got := Escape(in); got != want {
			t.Errorf("Escape(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestShellWordSurvivesAShell(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("needs bash")
	}
	for _, in := range []string{"", "plain", "a b", "it's", "$(id) `id` *", "~", "a\n\x1b'\\é1"} {
		out, err := exec.Command(bash, "-c", "printf %s "+Shell(in)).Output()
		if err != nil || string(out) != in {
			t.Errorf("%s came back as %q (%v), want %q", Shell(in), out, err, in)
		}
	}
}

func TestNormalize(t *testing.T) {
	got, err := Normalize([]byte("\xef\xbb\xbfa\r\nb\rc\n"))
	if err != nil || string(got) != "a\nb\nc\n" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, in := range []string{"\xff\xfea\x00", "a\x00b\x00", "\x00a\x00b"} {
		if _, err := Normalize([]byte(in)); !errors.Is(err, ErrUTF16) {
			t.Errorf("Normalize(%q) = %v, want ErrUTF16", in, err)
		}
	}
}

func TestAMessageCannotPassForTwo(t *testing.T) {
	for message, want := range map[string]string{
		"":                       "p: \n",
		"one\n\n":                "p: one\n",
		"one\np: two\x1b[2J\t\r": "p: one\n   p: two\\x1b[2J\\t\\r\n",
	} {
		if got := Message("p: ", message); got != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
}
