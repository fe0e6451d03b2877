package conformance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/workspace"
)

// randomEdit changes a model of a tree. Its few names make files, links and
// directories take each other's places.
func randomEdit(t *rapid.T, tree fileTree) {
	part := rapid.SampledFrom([]string{"a", "b c", "é\xff", "-*\n", ":x"})
	name := strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "path"), "/")
	content := rapid.OneOf(
		rapid.SampledFrom([]string{"", "1\r\n2\r\n", "\xef\xbb\xbfno newline", "$Id$\n", "1\n2\r\n"}),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 300), func(b []byte) string { return string(b) }),
	)
	value := rapid.SampledFrom([]string{"f", "f", "x"}).Draw(t, "kind") + content.Draw(t, "content")
	action := rapid.SampledFrom([]string{"write", "write", "link", "change", "remove", "rename", "chmod"}).Draw(t, "action")
	if action == "link" {
		value = "l" + rapid.SampledFrom([]string{"a", "..", "missing", "b c/a"}).Draw(t, "target")
	} else if action != "write" && len(tree) > 0 {
		old := rapid.SampledFrom(slices.Sorted(maps.Keys(tree))).Draw(t, "existing")
		switch was := tree[old]; action {
		case "remove":
			delete(tree, old)
			return
		case "rename":
			delete(tree, old)
			value = was
		case "chmod":
			name, value = old, "x"+was[1:]
		default:
			name = old
		}
	}
	maps.DeleteFunc(tree, func(other, _ string) bool {
		return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
	})
	tree[name] = value
}

func randomEdits(tree fileTree, seed int) fileTree {
	return rapid.Custom(func(t *rapid.T) fileTree {
		edited := maps.Clone(tree)
		for range rapid.IntRange(3, 12).Draw(t, "edits") {
			randomEdit(t, edited)
		}
		return edited
	}).Example(seed)
}

// changeTree takes a directory from one model to another.
func (w *world) changeTree(dir string, from, to fileTree) {
	for name, value := range from {
		if to[name] != value {
			must(w.t, os.Remove(filepath.Join(dir, name)))
		}
	}
	for name, value := range to {
		if from[name] == value {
			continue
		}
		path := filepath.Join(dir, name)
		must(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(w.t, os.RemoveAll(path))
		if value[0] == 'l' {
			must(w.t, os.Symlink(value[1:], path))
		} else {
			must(w.t, os.WriteFile(path, []byte(value[1:]), map[byte]os.FileMode{'f': 0o644, 'x': 0o755}[value[0]]))
		}
	}
}

func withFiles(tree, more fileTree) fileTree {
	tree = maps.Clone(tree)
	maps.Copy(tree, more)
	return tree
}

func TestWorkspaceRandomEditsApplyExactly(t *testing.T) {
	t.Parallel()
	for seed := 100; seed <= 300; seed += 100 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.need("git")
			tree := randomEdits(fileTree{}, seed)
			w.changeTree(w.dir, nil, tree)
			w.host("git init -q; git add -A; git commit -q --allow-empty -m first")
			b := w.cloned()
			mine := fileTree{"mine": "funtracked"}
			w.changeTree(w.dir, nil, mine)
			for round := range 6 {
				next := randomEdits(tree, seed+1+round)
				w.changeTree(b.files, tree, next)
				if round%2 == 1 {
					b.edit("git add -A; git commit -q --allow-empty -m next")
				}
				b.apply()
				w.holdsTree(w.dir, withFiles(next, mine))
				tree = next
			}
			b.unapplied(false, "after apply")
		})
	}
}

func TestWorkspaceRandomEditsUndoExactly(t *testing.T) {
	t.Parallel()
	for i, mode := range []workspace.Mode{workspace.Direct, workspace.Git} {
		t.Run(string(mode), func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.need("git")
			w.host("git init -q; echo '* text=auto eol=crlf ident' >.gitattributes; git add -A; git commit -qm first")
			b := w.workbench(workspace.Config{Mode: mode})
			fixed, tree := w.fileTree(b.files), fileTree{}
			var history []fileTree
			for round := range 10 {
				b.checkpoint()
				history = append(history, tree)
				seed := 1000*(i+1) + round
				next := randomEdits(tree, seed)
				w.changeTree(b.files, tree, next)
				target := rapid.IntRange(1, len(history)).Example(seed)
				b.undo(fmt.Sprint(target))
				w.holdsTree(b.files, withFiles(history[target-1], fixed))
				if tree = next; !maps.Equal(next, history[target-1]) {
					b.undo("")
					w.holdsTree(b.files, withFiles(next, fixed))
					history = append(history, next, history[target-1])
				}
			}
		})
	}
}
