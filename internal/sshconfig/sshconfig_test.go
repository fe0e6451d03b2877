package sshconfig

import (
	"strings"
	"testing"
)

// copyOf shows an included file in place, between angle brackets.
func copyOf(files map[string]string) (string, error) {
	c := Copier{
		Glob:     func(pattern string) []string { return []string{pattern} },
		Read:     func(path string) ([]byte, error) { return []byte(files[path]), nil },
		Place:    func(data []byte) string { return "<" + strings.Join(strings.Fields(string(data)), "_") + ">" },
		Identity: func(path string) string { return map[string]string{"~/named": "/named.pub"}[path] },
	}
	out, err := c.Copy("config")
	return string(out), err
}

func TestCopy(t *testing.T) {
	for input, want := range map[string]string{
		"\xef\xbb\xbfHost a b # sesame\r\n\tPort = 2 \r\nUser='x y'":                      "Host a b\nPort 2\nUser \"x y\"\n",
		"ProxyCommand nc \"\nLocalCommand x\nControlPath x\nForwardAgent yes\nSetEnv A=b": "",
		"Match host a exec true\nPort 1\nInclude more\nHost b\nPort 2":                    "Host b\nPort 2\n",
		"Match !EXEC=true\nPort 1\nMatch host=a \"exec\" true\nPort 2":                    "",
		"Match host exec user b\nProxyJump j":                                             "Match host exec user b\nProxyJump j\n",
		"Host a\nInclude more missing\nPort 2":                                            "Host a\nInclude <Host_m_Port_3>\nPort 2\n",
		"IdentityFile ~/other\nIdentityFile ~/named\nIdentitiesOnly yes":                  "IdentityFile /named.pub\n",
	} {
		if got, err := copyOf(map[string]string{"config": input, "more": "Host m\nProxyCommand x\nPort 3"}); got != want || err != nil {
			t.Errorf("%q gives %q (%v), want %q", input, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	for input, want := range map[string]string{
		"\nHost \"a":         "config:2: a quote",
		"Port":               "config:1: the value is missing",
		"Include config":     "too many includes",
		"\xff\xfeH\x00o\x00": "UTF-16",
	} {
		if _, err := copyOf(map[string]string{"config": input}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", input, err, want)
		}
	}
}
