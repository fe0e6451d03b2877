package workspace

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// maxRepositories bounds the search for repositories nested in a clone.
const maxRepositories = 1000

// repository is the clone, or a repository in it.
type repository struct {
	gitbox.Git
	// dir is relative to the clone's top, as are the keys of links.
	dir string
	// links holds the commit that the index gives each submodule.
	links map[string]string
}

// repositories returns the clone, and each repository in it that is not ignored, outermost first.
func (o *operation) repositories() ([]repository, error) {
	if _, err := o.work.reader(); err != nil {
		return nil, err
	}
	var found []repository
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		dir := path.Join(o.top, dirs[0])
		r := repository{o.work.reading.In(dir, "GIT_CEILING_DIRECTORIES="+path.Dir(dir)), dirs[0], map[string]string{}}
		lines, err := r.List("ls-files", "-z", "--stage", "--others", "--exclude-standard")
		if err != nil {
			return nil, err
		}
		if found = append(found, r); len(found) > maxRepositories {
			return nil, errors.New("the clone holds too many repositories")
		}
		for _, line := range lines {
			head, name, _ := strings.Cut(line, "\t")
			if strings.HasSuffix(line, "/") {
				name = line
			} else if fields := strings.Fields(head); len(fields) == 3 && fields[0] == gitlink && isID(fields[1]) {
				r.links[path.Join(r.dir, name)] = fields[1]
			} else {
				continue
			}
			if name = path.Join(r.dir, name); kindOf(o.work.dir, name+"/.git") != livetree.Absent && dirs[len(dirs)-1] != name {
				dirs = append(dirs, name)
			}
		}
	}
	return found, nil
}

// head is "" on an unborn branch.
func (r repository) head() string {
	commit, err := objectID(r.Git, "rev-parse", "-q", "--verify", "HEAD")
	if err != nil {
		return ""
	}
	return commit
}

// uncommitted returns git's short status, as "XY path".
func (r repository) uncommitted() ([]string, error) {
	return r.List("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
}

// heads returns the commits that are checked out, and whether the files are the same as those.
func heads(repositories []repository) (commits []string, clean bool) {
	if len(repositories) == 0 {
		return nil, false
	}
	for _, r := range repositories {
		commits = append(commits, strings.Fields(r.head())...)
	}
	status, err := repositories[0].uncommitted()
	return commits, err == nil && len(status) == 0
}

// checkMerged refuses the unmerged paths at or beneath paths, or anywhere. Their
// files hold conflict markers, or one side's content.
func (o *operation) checkMerged(repositories []repository, paths []string) error {
	var unmerged []change
	for _, r := range repositories {
		lines, err := r.List("ls-files", "-z", "--unmerged")
		if err != nil {
			return err
		}
		for _, line := range lines {
			_, name, _ := strings.Cut(line, "\t")
			unmerged = append(unmerged, change{Path: path.Join(r.dir, name)})
		}
	}
	unmerged, _, err := o.choose(slices.Compact(unmerged), paths)
	if err != nil || len(unmerged) == 0 {
		return err
	}
	var names []string
	for _, c := range unmerged {
		names = append(names, c.Path)
	}
	return fmt.Errorf("nothing was changed, because these paths are unmerged in the sandbox:%s\n"+
		"resolve and git add them inside, abort the merge there, or apply only other paths", listPaths(names))
}
