package workspace

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// seed makes the clone. It appears under its name only when it is whole.
func (o *operation) seed() error {
	if o.repo == nil {
		return fmt.Errorf("%s is not in a git repository, so there is nothing to clone\nrun git init there, or use --workspace direct", text.Escape(o.config.Checkout))
	}
	dir := o.scratch + "/" + cloneDir
	if err := os.Mkdir(dir, 0o755); err != nil {
		return stateFailure(err)
	}
	user, clone := o.seedSource(), o.clone(dir)
	if err := o.cloneRepositories(user, dir); err != nil {
		return err
	}
	if o.config.Uncommitted {
		if err := o.copyUncommitted(user, clone); err != nil {
			return err
		}
	}
	if err := o.copyIgnored(dir); err != nil {
		return err
	}
	base, err := clone.snapshot("")
	if err != nil {
		return err
	}
	o.Base, o.Seed = base.tree, base.tree
	if err := o.saveRecord(); err != nil {
		return err
	}
	return os.Rename(dir, o.path(cloneDir))
}

// makeWorkingDir makes the directory that commands start in, which the clone
// lacks if nothing in it is committed.
func (o *operation) makeWorkingDir() error {
	name, _ := o.relative(o.config.Checkout)
	root, err := os.OpenRoot(o.path(cloneDir))
	if err == nil {
		defer root.Close()
		err = root.MkdirAll(name, 0o755)
	}
	if err != nil {
		return fmt.Errorf("cannot make %s in the clone: %s\nremove what is in its way from %s", text.Escape(name), text.Escape(err.Error()), text.Shell(o.path(cloneDir)))
	}
	return nil
}

func isEnvFile(name string) bool { return strings.HasPrefix(path.Base(name), ".env") }

func (o *operation) copyUncommitted(user, clone *source) error {
	user.exclude = []string{".env*"}
	committed, err := clone.snapshot("")
	if err != nil {
		return err
	}
	current, err := user.snapshot("")
	if err != nil {
		return err
	}
	git, err := clone.store()
	if err != nil {
		return err
	}
	changes, err := git.changes(committed.tree, current.tree)
	if err != nil {
		return err
	}
	failed, err := o.write(git, clone.dir, ".paddock-seed", changes)
	if len(failed) > 0 {
		return fmt.Errorf("cannot copy the uncommitted changes:%s\ncommit them, or start without them", listPaths(describe(failed)))
	}
	return err
}

func (o *operation) copyIgnored(dir string) error {
	from, err := livetree.Open(o.theirs())
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := livetree.Open(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, given := range o.config.Copy {
		name, ok := o.relative(o.absolute(given))
		if !ok || !livetree.Valid(name) {
			return fmt.Errorf("cannot copy %s into the clone: it is not among the repository's files\nname a path such as node_modules", text.Escape(given))
		}
		done := o.progress("copying " + text.Escape(name))
		err := from.Copy(to, name, func(name string) bool { return o.isHidden(name) || isEnvFile(name) })
		if done(); err != nil {
			return errors.New(text.Escape(err.Error()))
		}
	}
	return nil
}

func (o *operation) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(o.config.Checkout, path)
}
