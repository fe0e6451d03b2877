package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/gitbox"
)

// patience is how long a box may last that reads what a sandbox wrote.
const patience = time.Hour

// operation is one use of a workspace, under its lock.
type operation struct {
	*Workspace
	record
	// scratch is this operation's own directory. The git of an earlier one that
	// was killed may live a moment longer, and must share no file name with it.
	scratch string
	top     string
	// repo is the user's repository, or nil.
	repo *gitrepo.Repo
	// target has the top and repo that an apply writes to, and may be this operation.
	target *operation
	// hidden holds paths relative to top.
	hidden []string
	boxes  []*gitbox.Box
	// work is what the sandbox sees.
	work *source
}

// do runs an operation, after finishing any that was cut short.
func (w *Workspace) do(run func(*operation) error) error {
	config := w.config
	var err error
	if config.Dir, err = makeDir(config.Dir); err != nil {
		return err
	}
	lock, err := w.lock(config.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	o := &operation{Workspace: &Workspace{config}}
	defer o.close()
	if err := o.open(); err != nil {
		return err
	}
	if err := o.resume(); err != nil {
		return advise("cannot finish writing what was interrupted", err)
	}
	return run(o)
}

// use is do for an operation that needs the workspace's files.
func (w *Workspace) use(what string, run func(*operation) error) error {
	if w.config.Mode == None {
		return fmt.Errorf("cannot %s: the workspace's mode is none, which keeps nothing\ncopy files out with paddock cp, or start with --workspace git", what)
	}
	if w.config.Mode == Git && !exists(w.path(cloneDir)) {
		return fmt.Errorf("cannot %s: the clone has not been made\nstart the sandbox with paddock up", what)
	}
	return advise("cannot "+what, w.do(run))
}

func (w *Workspace) lock(path string) (*os.File, error) {
	defer w.progress("waiting for another command that is using " + text.Escape(path))()
	dir, err := hostpath.Lock(path, os.O_RDONLY|unix.O_DIRECTORY, unix.LOCK_EX)
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %s\ncheck that it exists and can be read", text.Escape(path), text.Escape(err.Error()))
	}
	return dir, nil
}

func (o *operation) open() (err error) {
	if o.record, err = loadRecord(o.path(recordFile)); err != nil {
		return err
	}
	if !exists(o.path(cloneDir)) && len(o.History) == 0 {
		o.record = record{}
		_ = os.Remove(o.path(indexFile)) // a start that was cut short may have left one
	} else if o.Mode != o.config.Mode || string(o.Checkout) != o.config.Checkout {
		return fmt.Errorf("this sandbox keeps a %s workspace of %s\nuse it from there in that mode, choose another name, or remove it with paddock rm",
			text.Escape(string(o.Mode)), text.Escape(string(o.Checkout)))
	}
	_ = removeAll(o.path(scratchDir)) // what stays is only in the way of disk space
	if err = os.MkdirAll(o.path(scratchDir), 0o700); err == nil {
		o.scratch, err = os.MkdirTemp(o.path(scratchDir), "")
	}
	if err != nil {
		return stateFailure(err)
	}
	if err := o.locate(); err != nil {
		return err
	}
	if err := o.findTarget(); err != nil {
		return err
	}
	o.findHidden()
	o.work = o.checkout(o.path(indexFile))
	if o.config.Mode == Git {
		o.work = o.clone(o.path(cloneDir))
	} else {
		o.work.scope, _ = o.relative(o.config.Checkout)
	}
	return nil
}

// locate settles top and repo.
func (o *operation) locate() (err error) {
	o.repo, err = gitrepo.Discover(o.config.Checkout, o.getenv("HOME"))
	if o.top = string(o.Top); o.top != "" {
		// What is kept stays usable when the checkout has changed or gone.
		if o.repo == nil || o.repo.Top != o.top {
			if o.repo, _ = gitrepo.Discover(o.top, o.getenv("HOME")); o.repo != nil && o.repo.Top != o.top {
				o.repo = nil
			}
		}
		return nil
	}
	o.top = o.config.Checkout
	if err != nil || o.repo == nil || o.repo.Top == o.top {
		return err
	}
	if o.top = o.repo.Top; o.config.Mode == Git {
		return nil
	}
	// Every checkpoint of a directory that its repository ignores would be empty.
	git, err := o.checkout("").reader()
	if err == nil && git.Run("check-ignore", "-q", "--no-index", "--", o.config.Checkout) == nil {
		o.top, o.repo = o.config.Checkout, nil
	}
	return err
}

func (o *operation) close() {
	for _, box := range o.boxes {
		box.Close()
	}
	if o.scratch != "" {
		_ = removeAll(o.scratch) // the next operation tries again
	}
}

// relative returns a clean, absolute path as snapshots name it.
func (o *operation) relative(path string) (string, bool) {
	name, err := filepath.Rel(o.top, path)
	return name, err == nil && hostpath.Within(path, o.top)
}

// within reports whether a relative path is dir or lies beneath it.
func within(name, dir string) bool { return dir == "." || hostpath.Within(name, dir) }

func withinAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(name, dir) })
}

// start starts a box that lasts until the operation ends.
func (o *operation) start(lifetime time.Duration, mounts ...plan.Mount) (*gitbox.Box, error) {
	git, _ := gitbox.Find(o.getenv("PATH"), o.top) // an image may have one
	box, err := gitbox.Start(gitbox.Config{
		Backend: o.config.Backend, Fallback: o.config.Fallback, Git: git, Mounts: mounts, Ignore: o.userIgnore(), Lifetime: lifetime,
		Covers: o.unseenIn(mounts),
	})
	if err == nil {
		o.boxes = append(o.boxes, box)
	}
	return box, err
}

// userIgnore returns the user's own list of ignored files. No repository has a
// say in which file that is.
func (o *operation) userIgnore() []byte {
	home := o.getenv("HOME")
	config, _ := gitrepo.UserConfig(home, o.getenv, nil) // what could be read will do
	path := gitrepo.ExpandHome(config.Get("core.excludesFile"), home)
	if xdg := o.getenv("XDG_CONFIG_HOME"); path == "" && xdg != "" {
		path = xdg + "/git/ignore"
	} else if path == "" {
		path = home + "/.config/git/ignore"
	}
	data, _ := gitrepo.ReadFile(path, 1<<20)
	return data
}

func (o *operation) pause() (resume func(), err error) {
	if o.config.Pause != nil {
		resume, err = o.config.Pause()
	}
	if resume == nil {
		resume = func() {}
	}
	return resume, err
}

// listPaths formats lines for a message, leaving out the end of a long list.
func listPaths(lines []string) string {
	const most = 100
	var out strings.Builder
	for _, line := range lines[:min(len(lines), most)] {
		out.WriteString("\n  " + text.Escape(line))
	}
	if len(lines) > most {
		fmt.Fprintf(&out, "\n  and %d more", len(lines)-most)
	}
	return out.String()
}
