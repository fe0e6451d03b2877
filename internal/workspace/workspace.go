// Package workspace keeps a sandbox's private clone and its checkpoints, and
// moves changes between them and the user's checkout.
//
// Everything rests on snapshots: git trees, in a private store, of the exact
// bytes in a directory. A checkpoint is one, a diff compares two, and apply and
// undo write the difference. Git runs only inside a gitbox, and the host touches
// a tree only through livetree.
package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/volume"
)

// Mode says what a sandbox sees at the checkout's path.
type Mode string

// The modes.
const (
	// Direct is the live checkout.
	Direct Mode = "direct"
	// Git is a private clone, kept until it is removed.
	Git Mode = "git"
	// None is an empty directory that is thrown away.
	None Mode = "none"
)

// What Config.Dir holds.
const (
	recordFile  = "workspace.json"
	journalFile = "journal.json"
	indexFile   = "index"
	storeDir    = "store"
	cloneDir    = "clone"
	emptyDir    = "empty"
	// scratchDir is emptied by each operation.
	scratchDir = "scratch"
)

// Config describes a workspace.
type Config struct {
	// Dir is private to this sandbox, and need not exist.
	Dir string
	// Locks is shared by the user's sandboxes, visible in none, and need not exist.
	Locks string
	// Checkout is the real path of the user's directory.
	Checkout string
	Mode     Mode

	// Branch seeds a clone in place of HEAD.
	Branch string
	// Depth limits a clone's history, unless it is 0.
	Depth int
	// Uncommitted copies the checkout's uncommitted changes into a clone.
	Uncommitted bool
	// Copy lists ignored paths to copy into a clone, relative to Checkout.
	Copy []string

	// To is the real path of another checkout to apply to, or "".
	To string
	// Parent is set to seed or apply a child sandbox's clone.
	Parent *Parent
	// Gone says that the policy is not to be had, as when Checkout has gone. What was ever hidden stays so.
	Gone bool
	// All measures changes from the start, and so includes those that were applied.
	All bool

	// Hidden lists absolute paths that are never copied, stored or written.
	Hidden []string

	// Backend runs git, and Fallback is as for gitbox.Config.
	Backend  backend.Backend
	Fallback func(hostHasGit bool) backend.Backend
	Environ  []string
	// Pause stops the sandbox's processes, if it runs. It may be nil.
	Pause func() (resume func(), err error)
	// Notify shows a message, and Progress one about a step that has lasted a
	// second. Either may be nil.
	Notify, Progress func(string)
}

// Workspace is the files of one sandbox. Its operations exclude each other,
// also across processes.
type Workspace struct{ config Config }

// Open does no work.
func Open(config Config) *Workspace {
	if config.Mode == "" {
		config.Mode = Direct
	}
	return &Workspace{config}
}

// FromStart returns the workspace with Config.All set.
func (w *Workspace) FromStart() *Workspace {
	config := w.config
	config.All = true
	return &Workspace{config}
}

// Layout says that the host's directory Source is to be shown at Path. It is
// empty for the live checkout.
type Layout struct{ Source, Path string }

// Prepare makes what is missing, and finishes an apply or undo that was cut short.
func (w *Workspace) Prepare() (Layout, error) {
	switch w.config.Mode {
	case Direct:
		if !exists(w.path(journalFile)) {
			return Layout{}, nil
		}
		return Layout{}, w.do(func(*operation) error { return nil })
	case None:
		dir, err := makeDir(w.path(emptyDir))
		return Layout{Source: dir, Path: w.config.Checkout}, err
	case Git:
		var layout Layout
		err := w.do(func(o *operation) error {
			if !exists(o.path(cloneDir)) {
				if err := o.seed(); err != nil {
					what := "cannot clone " + text.Escape(o.top)
					return cmp.Or(blameFullDisk(what, o.config.Dir, err), advise(what, err))
				}
			}
			layout = Layout{Source: o.path(cloneDir), Path: o.top}
			return o.makeWorkingDir()
		})
		return layout, err
	}
	return Layout{}, fmt.Errorf("there is no workspace mode %q\nuse direct, git or none", w.config.Mode)
}

// Release throws away a workspace of mode None, once its sandbox has ended.
func (w *Workspace) Release() error { return removeAll(w.path(emptyDir)) }

// Remove deletes the clone and the checkpoints, whatever they hold. The sandbox has ended.
func (w *Workspace) Remove() error {
	if !exists(w.config.Dir) {
		return nil
	}
	// Otherwise the checkout would stay half written.
	if exists(w.path(journalFile)) {
		if err := w.do(func(*operation) error { return nil }); err != nil {
			w.notify("%s", err)
		}
	}
	lock, err := w.lock(w.config.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	// In this order, so that a kill leaves nothing that passes for whole.
	if err := removeAll(w.path(scratchDir)); err != nil {
		return err
	}
	_ = os.Rename(w.path(cloneDir), w.path(scratchDir)) // there may be none
	_ = os.Remove(w.path(journalFile))
	_ = os.Remove(w.path(indexFile))
	_ = os.Remove(w.path(recordFile))
	return removeAll(w.config.Dir)
}

// Kept reports whether dir holds a clone or checkpoints.
func Kept(dir string) bool {
	r, err := loadRecord(filepath.Join(dir, recordFile))
	return err != nil || len(r.History) > 0 || exists(filepath.Join(dir, cloneDir))
}

func (w *Workspace) path(name string) string { return filepath.Join(w.config.Dir, name) }

func (w *Workspace) getenv(name string) string {
	for _, variable := range slices.Backward(w.config.Environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func (w *Workspace) notify(format string, args ...any) {
	if w.config.Notify != nil {
		w.config.Notify(fmt.Sprintf(format, args...))
	}
}

// progress names a step if it lasts. The caller ends it with the result.
func (w *Workspace) progress(step string) func() bool {
	return time.AfterFunc(time.Second, func() {
		if w.config.Progress != nil {
			w.config.Progress(step)
		}
	}).Stop
}

// exists errs on the side of yes.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// makeDir returns the real path of a private directory.
func makeDir(dir string) (string, error) {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", stateFailure(err)
	}
	return dir, nil
}

// removeAll also removes trees that were made read-only, as module caches are.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700)
	if err := volume.RemoveTree(dir); err != nil {
		return fmt.Errorf("cannot remove the workspace: %s\nremove %s yourself", text.Escape(err.Error()), text.Shell(dir))
	}
	return nil
}

func stateFailure(err error) error {
	return fmt.Errorf("cannot keep the workspace's state: %s\nfree some space there, or point XDG_STATE_HOME elsewhere", text.Escape(err.Error()))
}

// advise completes an error that does not yet say what to do next.
func advise(what string, err error) error {
	if err == nil || strings.Contains(err.Error(), "\n") {
		return err
	}
	return fmt.Errorf("%s: %w\nput that right, then try again", what, err)
}

// Clone returns where a workspace that is kept in dir has its clone.
func Clone(dir string) string { return filepath.Join(dir, cloneDir) }
