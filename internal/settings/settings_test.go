package settings

import (
	"strings"
	"testing"
)

func parse(t *testing.T, name, data string) Doc {
	t.Helper()
	doc, err := Parse(name, []byte(data))
	if err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return doc
}

func want(t *testing.T, got Doc, json string) {
	t.Helper()
	if !Equal(got, parse(t, ".json", json)) {
		t.Errorf("got %s, want %s", fingerprint(got), json)
	}
}

func TestFilesLoadAsPeopleSaveThem(t *testing.T) {
	const plain = `{"url": "https://a.test/*,]\"", "n": [12345678901234567]}`
	for name, data := range map[string]string{
		"a.jsonc": "\ufeff// one\r\n{\"url\": \"https://a.test/*,]\\\"\", /* two */ \"n\": [12345678901234567, // three\r\n],} ",
		"a.toml":  "\ufeffurl = 'https://a.test/*,]\"' # one\r\nn = [12345678901234567]",
	} {
		data, err := Format(name, parse(t, name, data))
		if err != nil {
			t.Fatal(err)
		}
		want(t, parse(t, name, string(data)), plain)
	}
}

func TestBadFilesAreRefusedWithoutBeingQuoted(t *testing.T) {
	for name, files := range map[string][]string{
		"a.json": {`{"key": hunter2}`, `["hunter2"]`, `null`, `{} hunter2`, `{"a":` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + "}"},
		"a.toml": {`key = hunter2`, "hunter2 = 1\nhunter2 = 2", "a = " + strings.Repeat("[", 1<<22), "a" + strings.Repeat(".a", 20000) + " = 1"},
	} {
		for _, data := range files {
			if _, err := Parse(name, []byte(data)); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%.40s gave %v", data, err)
			}
		}
	}
}

func TestPatterns(t *testing.T) {
	doc := parse(t, ".json", `{"p": {"/a.b/[é]*": {"x": 1, "y": 2, "z": 3}, "/a.b/é": {"x": 4}}}`)
	want(t, Only(doc, Patterns("/a.b/[é]*", "p.$PWD.{x,y}")), `{"p": {"/a.b/[é]*": {"x": 1, "y": 2}}}`)
	want(t, Except(doc, Patterns("/", "p.*.x")), `{"p": {"/a.b/[é]*": {"y": 2, "z": 3}}}`)
}

func TestMinusUndoesOver(t *testing.T) {
	const own = `{"list": ["own"], "table": {"own": 1}}`
	top := parse(t, ".json", `{"list": ["-v", "-v"], "table": {"top": 2}, "empty": {}, "none": []}`)
	merged := Over(parse(t, ".json", own), top)
	want(t, merged, `{"list": ["-v", "-v", "own"], "table": {"own": 1, "top": 2}, "empty": {}, "none": []}`)
	want(t, Minus(merged, top), own)
}
