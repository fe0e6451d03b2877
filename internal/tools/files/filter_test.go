package files

import (
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

func TestGrepTakesGlobsAsModelsWriteThem(t *testing.T) {
	w := newTree(t, "a.go", "x", "b.js", "x", "src/c.go", "x", "src/d.js/e", "x")
	other := newTree(t, "f.go", "x")
	for glob, want := range map[string]string{
		w.path("src/*.go"): "src/c.go",
		other.path("*.go"): other.path("f.go"),
		"src/":             "src/c.go\nsrc/d.js/e",
		"*.go, *.js":       "a.go\nb.js\nsrc/c.go",
		"*.{go,js},!src/":  "a.go\nb.js",
		"!src":             "a.go\nb.js",
		"a.go/":            "no matches",
	} {
		w.gives("grep", args{"pattern": "x", "glob": glob, "output_mode": modeFiles}, want)
	}
}

func TestBracketsAlsoMatchThemselves(t *testing.T) {
	w := newTree(t, "app/[id]/a.js", "x", "app/[[...all]]/b.js", "x", "app/k/c.js", "x")
	for glob, want := range map[string]string{
		"app/[id]/*.js": "app/[id]/a.js", `app/\[id\]/*.js`: "app/[id]/a.js", "**/[[...all]]/*": "app/[[...all]]/b.js", "app/[j-l]/*": "app/k/c.js",
	} {
		w.gives("glob", args{"pattern": glob}, want)
		w.gives("grep", args{"pattern": "x", "glob": glob, "output_mode": modeFiles}, want)
	}
}

func TestGlobSaysThatAMatchIsIgnored(t *testing.T) {
	w := newTree(t, ".gitignore", "*.log", "x.log", "")
	w.says("glob", args{"pattern": "x.log"}, spec.Success, "ignore rules leave out, such as x.log")
	w.says("glob", args{"pattern": "y.log"}, spec.Success, "put **/ before")
}
