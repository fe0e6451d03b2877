package workspace

import (
	"cmp"
	"os"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/workspace/gitbox"
)

// Where things are in a box.
const (
	storeInside   = gitbox.Private + "/store"
	scratchInside = gitbox.Private + "/scratch"
	excludeInside = gitbox.Private + "/exclude"
)

// source is a tree to take snapshots of. Boxes see it, read-only, at the
// checkout's path.
type source struct {
	o *operation
	// dir is where it is on the host.
	dir string
	// scope is the part that counts.
	scope string
	// mounts show it, with its repository, which is at gitDir inside.
	mounts []plan.Mount
	gitDir string
	// index keeps file times from one snapshot to the next, unless it is "".
	index string
	// exclude holds more patterns of files to ignore.
	exclude []string

	reading, storing *gitbox.Box
}

func bind(source, at string, writable bool) plan.Mount {
	return plan.Mount{Kind: plan.Bind, Source: source, Path: at, Writable: writable}
}

func (o *operation) checkout(index string) *source {
	s := &source{o: o, dir: o.top, scope: ".", index: index, gitDir: o.top + "/.git", mounts: []plan.Mount{bind(o.top, o.top, false)}}
	if o.repo != nil {
		if s.gitDir = o.repo.CommonDir; !hostpath.Within(s.gitDir, o.top) {
			s.mounts = append(s.mounts, bind(s.gitDir, s.gitDir, false))
		}
	}
	return s
}

func (o *operation) clone(dir string) *source {
	return &source{o: o, dir: dir, scope: ".", index: o.path(indexFile), gitDir: o.top + "/.git", mounts: []plan.Mount{bind(dir, o.top, false)}}
}

// reader returns a git that obeys the tree's own repository, and so can write
// nothing and is believed in nothing that matters to the host.
func (s *source) reader() (_ gitbox.Git, err error) {
	if s.reading == nil {
		s.reading, err = s.o.start(patience, s.mounts...)
	}
	return s.reading.In(s.o.top), err
}

// store returns a git that can write the store, and takes the tree for mere data.
func (s *source) store() (_ store, err error) {
	if s.storing == nil {
		if err := s.o.makeStore(); err != nil {
			return store{}, stateFailure(err)
		}
		s.storing, err = s.o.start(patience, slices.Concat(s.mounts, []plan.Mount{
			bind(s.o.path(storeDir), storeInside, false),
			bind(s.o.path(storeDir+"/objects"), storeInside+"/objects", true),
			bind(s.o.scratch, scratchInside, true),
			{Kind: plan.Symlink, Path: excludeInside, Source: s.gitDir + "/info/exclude"},
		})...)
	}
	return store{s.storing.In(s.o.top, "GIT_DIR="+storeInside, "GIT_WORK_TREE="+s.o.top, "GIT_INDEX_FILE="+scratchInside+"/none")}, err
}

// makeStore makes a repository that has no refs and is never collected. Its
// attributes beat every tree's, so that no content is converted.
func (o *operation) makeStore() error {
	if exists(o.path(storeDir)) {
		return nil
	}
	dir := o.scratch + "/" + storeDir
	write := func(name, content string) error { return os.WriteFile(dir+name, []byte(content), 0o600) }
	err := cmp.Or(
		os.MkdirAll(dir+"/objects", 0o700), os.Mkdir(dir+"/refs", 0o700), os.Mkdir(dir+"/info", 0o700),
		write("/HEAD", "ref: refs/heads/none\n"),
		write("/config", "[core]\nrepositoryFormatVersion = 0\ncompression = 1\nprotectHFS = true\nfsyncMethod = batch\n[index]\nversion = 4\n"),
		write("/info/attributes", "* -text -crlf -ident !eol !filter !working-tree-encoding !diff !merge\n"),
		os.Symlink(excludeInside, dir+"/info/exclude"),
	)
	if err != nil {
		return err
	}
	return os.Rename(dir, o.path(storeDir))
}
