package workspace

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/text"
)

// findTarget settles where an apply writes: the checkout, or Config.To.
func (o *operation) findTarget() error {
	if o.target = o; o.config.To == "" {
		return nil
	}
	repo, err := gitrepo.Discover(o.config.To, o.getenv("HOME"))
	switch {
	case err != nil:
		return err
	case repo == nil:
		return fmt.Errorf("%s is not a git repository\nname the top of a checkout", text.Escape(o.config.To))
	case repo.Top != o.config.To:
		return fmt.Errorf("%s is not the top of its repository\nuse --to %s", text.Escape(o.config.To), text.Shell(repo.Top))
	}
	config := o.config
	start, _ := o.relative(config.Checkout)
	config.Checkout = filepath.Join(repo.Top, start)
	o.target = &operation{Workspace: &Workspace{config}, top: repo.Top, repo: repo}
	return nil
}

// named returns an absolute path in the checkout or the target as snapshots name it.
func (o *operation) named(path string) (string, bool) {
	// One may lie in the other, and then the nearer top counts.
	name, ok := o.relative(path)
	if other, found := o.target.relative(path); found && (!ok || len(other) < len(name)) {
		return other, true
	}
	return name, ok
}

// Root returns the top of the tree that the workspace was made from.
func (w *Workspace) Root() string {
	r, _ := loadRecord(w.path(recordFile)) // the operation that follows reports a bad one
	return cmp.Or(string(r.Top), w.config.Checkout)
}
