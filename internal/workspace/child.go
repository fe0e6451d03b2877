package workspace

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// Parent is the running sandbox whose files a child's clone is seeded from, and applied to.
type Parent struct {
	// Layout is empty if it works in the live checkout.
	Layout
	// Unseen are the absolute paths that it cannot read, and Guarded the missing ones that it may not make.
	Unseen, Guarded []string
	// Run runs ApplyRole in it, as an ordinary command.
	Run func(stdin io.Reader, stdout io.Writer) error
}

// theirs returns where on the host the files that a clone comes from are.
func (o *operation) theirs() string {
	if p := o.config.Parent; p != nil && p.Source != "" {
		return p.Source
	}
	return o.top
}

// seedSource returns what a clone is seeded from.
func (o *operation) seedSource() *source {
	if o.theirs() == o.top {
		return o.checkout("")
	}
	from := o.clone(o.theirs())
	from.index = ""
	return from
}

// unseenIn covers what the parent cannot read, in a box that is shown its files. The parent
// can write to the repository, and git repeats what it finds at the end of a link.
func (o *operation) unseenIn(mounts []plan.Mount) (covers []plan.Cover) {
	if o.config.Parent == nil || !slices.ContainsFunc(mounts, func(m plan.Mount) bool { return m.Source == o.theirs() }) {
		return nil
	}
	for _, path := range slices.Sorted(slices.Values(o.config.Parent.Unseen)) {
		if !slices.ContainsFunc(covers, func(c plan.Cover) bool { return hostpath.Within(path, c.Path) }) &&
			slices.ContainsFunc(mounts, func(m plan.Mount) bool { return hostpath.Within(path, m.Path) }) {
			covers = append(covers, plan.Cover{Kind: plan.Hide, Path: path})
		}
	}
	return covers
}

// ApplyToParent merges the clone's changes into the parent's files. The parent's own
// sandbox does the writing, so nothing is written that its commands could not write.
func (w *Workspace) ApplyToParent() (applied Applied, err error) {
	err = w.use("apply", func(o *operation) error {
		repositories, err := o.repositories()
		if err != nil {
			return err
		}
		commits, clean := heads(repositories)
		if err := o.checkMerged(repositories, nil); err != nil {
			return err
		}
		git, now, changes, err := o.changesSince(o.Base)
		if err != nil {
			return err
		}
		lock, err := o.lockCheckout(o.theirs())
		if err != nil {
			return err
		}
		defer lock.Close()
		writes, err := o.planForParent(git, now.tree, changes)
		if err == nil && len(writes) > 0 {
			err = o.writeInParent(git, writes)
		}
		if err != nil {
			return err
		}
		applied = Applied{Files: files(writes), Submodules: o.movedSubmodules(repositories)}
		// No journal was needed for the writes: doing them again changes nothing.
		j := journal{Base: o.Base, Taken: toSaved(changes)}
		if now.gap == "" && len(applied.Submodules) == 0 && (clean || len(changes) > 0) {
			j.Applied = commits
		}
		return o.commit(j)
	})
	return applied, err
}

const askTheChild = "have the child undo or redo its changes to them, or ask the user to take the work with paddock apply"

func (o *operation) planForParent(git store, theirs string, changes []change) ([]change, error) {
	conflicts := map[string]error{}
	for _, c := range changes {
		path := o.top + "/" + c.Path
		holds := func(other string) bool { return hostpath.Within(path, other) }
		// A link in place of a directory above one would redirect it.
		redirects := func(other string) bool { return c.New.Mode == livetree.Symlink && hostpath.Within(other, path) }
		switch p := o.config.Parent; {
		case slices.ContainsFunc(p.Unseen, holds):
			conflicts[c.Path] = errors.New("it is hidden from the parent")
		case c.New.Mode != livetree.Absent && (slices.ContainsFunc(p.Guarded, holds) || slices.ContainsFunc(p.Guarded, redirects)):
			conflicts[c.Path] = errors.New("it is guarded")
		}
	}
	// Before the merge, which would read them.
	if len(conflicts) > 0 {
		return nil, &ConflictError{conflicts, askTheChild}
	}
	tree, err := livetree.Open(o.theirs())
	if err != nil {
		return nil, errors.New(text.Escape(err.Error()))
	}
	defer tree.Close()
	writes, err := merger{o: o, git: git, tree: tree, base: o.Base, theirs: theirs, conflicts: conflicts}.merge(changes)
	if err == nil && len(conflicts) > 0 {
		err = &ConflictError{conflicts, askTheChild}
	}
	return writes, err
}

func (o *operation) writeInParent(git store, writes []change) error {
	content, done, err := git.contents()
	if err != nil {
		return err
	}
	defer done()
	start, _ := o.relative(o.config.Checkout)
	input, feed := io.Pipe()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		_ = feed.CloseWithError(sendOrder(feed, order{exact(o.top), exact(start), ".paddock-" + rand.Text(), toSaved(writes)}, content))
	}()
	answer := capped.Head{Most: 16 << 20} // more than any outcome
	err = o.config.Parent.Run(input, &answer)
	_ = input.Close()
	<-fed
	var result outcome
	if err = cmp.Or(err, json.Unmarshal(answer.Bytes(), &result)); err != nil {
		return fmt.Errorf("the parent's sandbox could not write the files: %s\nsome may have been written; apply again", text.Escape(err.Error()))
	}
	failed := map[string]error{}
	for _, f := range result.Failed {
		failed[string(f.Path)] = errors.New(f.Why)
	}
	switch {
	case len(failed) == 0:
		return nil
	case result.Begun:
		return fmt.Errorf("these paths were left as they are, and the rest were written:%s\nlook at them, then apply again", listPaths(describe(failed)))
	}
	return &ConflictError{failed, askTheChild}
}
