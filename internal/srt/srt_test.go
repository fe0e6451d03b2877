package srt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/policy"
)

func TestConvert(t *testing.T) {
	const settings = `{ // mine
  "network": {"allowedDomains": ["*.A.test", "localhost", "a*b",], "deniedDomains": ["x.a.test"], "httpProxyPort": 1},
  /* "paths" */ "filesystem": {"denyRead": ["~", "~/.ssh"], "allowRead": ["~/.ssh/config"],
    "allowWrite": [".", "/tmp", "../out/**"], "denyWrite": ["a//\"b,]\u001b"]},
  "token\n": "hunter2",
}`
	const want = "[files.read ~/.ssh/config files.write ../out files.readonly a/\"b,]\x1b files.hide ~/.ssh " +
		"network.mode allowlist network.allow *.a.test network.deny x.a.test]"
	for _, doc := range []string{settings, "\ufeff" + strings.ReplaceAll(settings, "\n", " \r\n")} {
		toml, notes, err := Convert([]byte(doc), "s.json")
		if err != nil {
			t.Fatal(err)
		}
		if p, err := policy.Parse([]byte(toml), "", ""); err != nil || fmt.Sprint(p.Entries()) != want || strings.Contains(toml, "hunter2") {
			t.Errorf("got %s (%v)", toml, err)
		}
		for _, name := range []string{"httpProxyPort", `token\n`, "localhost", "a*b", "overrides denyRead", "denyRead ~ is", "/tmp"} {
			if !strings.Contains(strings.Join(notes, "\n"), name) || !strings.Contains(toml, name) {
				t.Errorf("no note names %s: %q", name, notes)
			}
		}
	}
}

func TestConvertErrors(t *testing.T) {
	for doc, want := range map[string]string{
		"{\n'a': 1}": "s.json:2: not valid JSON",
		"// none\n":  "s.json: the file is empty",
		"[]":         "not a JSON object",
		"{}":         "neither",
		`{"network": {"deniedDomains": ["a*b"]}}`: "deniedDomains cannot be converted",
		`{"filesystem": {"denyRead": "a"}}`:       "denyRead is not a list",
	} {
		if _, _, err := Convert([]byte(doc), "s.json"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", doc, err, want)
		}
	}
}
