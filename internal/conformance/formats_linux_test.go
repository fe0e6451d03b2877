package conformance

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/paddock/paddock/internal/sample"
)

// Each sample is a home that testdata/formats/record has had a release fill.
//
//go:embed testdata/formats/*.tar.gz testdata/formats/*.txt
var samples embed.FS

const (
	sampleHome  = "/home/user"
	sampleState = "~/.local/state/paddock/v1/"
)

// eachSample runs a test in a copy of each home. answers are commands, and what the release printed for them.
func eachSample(t *testing.T, test func(w *world, answers []txtar.File)) {
	t.Parallel()
	archives, err := fs.Glob(samples, "testdata/formats/*.tar.gz")
	must(t, err)
	for _, path := range archives {
		name := strings.TrimSuffix(path, ".tar.gz")
		t.Run(filepath.Base(name), func(t *testing.T) {
			w := newWorld(t, hostSide).only("native")
			archive, err := samples.ReadFile(path)
			must(t, err)
			answers, err := samples.ReadFile(name + ".txt")
			must(t, err)
			must(t, sample.Unpack(archive, w.home))
			moved := w.rehome()
			test(w, txtar.Parse([]byte(moved.Replace(string(answers)))).Files)
		})
	}
}

// rehome puts this world's home in place of the sample's, also in the digests of paths that name some files.
func (w *world) rehome() *strings.Replacer {
	digest := func(path string) string {
		sum := sha256.Sum256([]byte(path))
		return hex.EncodeToString(sum[:])
	}
	const login = ".pi/agent/auth.json"
	pairs := []string{sampleHome, w.home, digest(login + "\x00" + sampleHome + "/" + login)[:32], digest(login + "\x00" + w.home + "/" + login)[:32]}
	for _, size := range []int{64, 32, 16} {
		for _, path := range []string{"/project", "/project/paddock.toml", "/live", "/half"} {
			pairs = append(pairs, digest(sampleHome + path)[:size], digest(w.home + path)[:size])
		}
	}
	moved := strings.NewReplacer(pairs...)
	var move func(dir string)
	move = func(dir string) {
		entries, err := os.ReadDir(dir)
		must(w.t, err)
		for _, entry := range entries {
			path := filepath.Join(dir, moved.Replace(entry.Name()))
			if name := filepath.Join(dir, entry.Name()); name != path {
				must(w.t, os.Rename(name, path))
			}
			if entry.IsDir() {
				move(path)
			} else if data, _ := os.ReadFile(path); entry.Type().IsRegular() && moved.Replace(string(data)) != string(data) {
				must(w.t, os.WriteFile(path, []byte(moved.Replace(string(data))), 0o600))
			}
		}
	}
	move(w.home)
	return moved
}

func TestStoredStateIsReadAsItsReleaseReadIt(t *testing.T) {
	eachSample(t, func(w *world, answers []txtar.File) {
		if len(answers) == 0 {
			w.t.Fatal("the sample has no answers")
		}
		for _, answer := range answers {
			command := strings.Fields(answer.Name)
			var varying []string
			if command[0] == "volumes" {
				varying = []string{"size"} // on disk
			}
			if err := sample.Compare(w.cli(command...).ok().stdout, string(answer.Data), varying...); err != nil {
				w.t.Errorf("paddock %s:\n%v", answer.Name, err)
			}
		}
	})
}

func TestStoredSandboxesGoOn(t *testing.T) {
	eachSample(t, func(w *world, _ []txtar.File) {
		w.up("clone").ok()
		w.in("clone", `git log --format=%s; cat file name* /cache/file ~/note; echo $FLAG $TRUSTED`).ok().
			prints("second\nfirst\ntwo\nodd\ncached\nprivate\ngiven yes\n")
		w.in("clone", "cat "+piAuth).ok().shows("refresh-2", "refresh-inside")
		w.cli("explain", "--name", "clone", "approved.test:8000").shows("allowed", "/projects/project-")
		w.cli("explain", "--name", "clone", "denied.test").shows("paddock set")
		w.cli("undo", "clone", "labelled").ok()
		w.cli("apply", "clone").ok()
		w.holds("file", "one\n")
		w.holds("name\xff", "odd\n")

		w.dir = w.path("~/live")
		w.write("~/.pi/agent/settings.json", "{}")
		w.up("live").ok().says("quarantined .envrc", "quarantined .mcp.json", "did not end cleanly")
		w.hostStatus("cat " + sampleState + "workspaces/*/quarantine/*/.envrc").ok().prints("quarantined\n")
		w.lacks("~/live/.mcp.json")
		w.in("live", "cat ~/.pi/agent/settings.json").ok().shows("of-the-sandbox").omits("of-the-user")
		w.cli("undo", "live", "before").ok()
		w.holds("~/live/file", "committed\n")

		w.cli("diff", "half").ok().prints("").says("finished an apply that was interrupted")
		w.holds("~/half/file", "applied\n")
	})
}

func TestLaterFormatsAreRefusedAndLeftAlone(t *testing.T) {
	eachSample(t, func(w *world, _ []txtar.File) {
		w.t.Cleanup(func() { w.cli("stop", "clone", "live") })
		// A later release may also have changed the type of a field.
		for _, c := range []struct{ file, later, command, says string }{
			{"sandboxes/clone/sandbox.json", `{"version":2,"mode":{}}`, "up clone", "upgrade"},
			{"sandboxes/clone/audit.jsonl", `{"version":2,"kind":{}}`, "logs clone", "upgrade"},
			{"sandboxes/clone/calls.jsonl", `{"version":2,"id":"a"}`, "jobs clone", "upgrade"},
			{"sandboxes/clone/calls.jsonl", `{"version":2,"id":"a"}`, "up clone", "upgrade"},
			{"sandboxes/clone/work/workspace.json", `{"Version":2,"Base":{}}`, "diff clone", "use the paddock that wrote it"},
			{"sandboxes/half/work/journal.json", `{"Version":2,"Base":{}}`, "diff half", "use the paddock that wrote it"},
			{"workspaces/*/guard-runs/*", "paddock-guard 2\x00\x00", "up live", "another version"},
			{"workspaces/*/copies/*.json", `{"version":2}`, "up live", "another version"},
		} {
			paths, _ := filepath.Glob(w.path(sampleState + c.file))
			if len(paths) == 0 {
				w.t.Fatalf("the sample has no %s", c.file)
			}
			before := map[string]string{}
			for _, path := range paths {
				data, err := os.ReadFile(path)
				must(w.t, err)
				before[path] = string(data)
				w.write(path, c.later+"\n")
			}
			w.cli(strings.Fields(c.command)...).exits(125).says(c.says)
			for path, data := range before {
				w.holds(path, c.later+"\n")
				w.write(path, data)
			}
		}

		w.sh("echo $TRUSTED").ok().prints("yes\n")
		w.host("sed -i s/^v1/v2/ " + sampleState + "trust/*")
		w.sh("echo $TRUSTED").ok().prints("\n").says("paddock trust")
	})
}
