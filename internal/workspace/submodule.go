package workspace

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// gitlink is the mode of an entry that names a submodule's commit.
const gitlink = "160000"

// pointer is the commit that a submodule was seeded with.
type pointer struct {
	Path   exact
	Commit string
}

// movedSubmodules returns those that were added, removed or put at another commit.
// No snapshot shows that.
func (o *operation) movedSubmodules(repositories []repository) []string {
	seeded, staged := map[string]string{}, map[string]string{}
	for _, p := range o.Pointers {
		seeded[string(p.Path)] = p.Commit
	}
	moved := []string{}
	for _, r := range repositories {
		if maps.Copy(staged, r.links); seeded[r.dir] != "" && seeded[r.dir] != r.head() {
			moved = append(moved, r.dir)
		}
	}
	for _, links := range []map[string]string{seeded, staged} {
		for name := range links {
			if seeded[name] != staged[name] && len(repositories) > 0 {
				moved = append(moved, name)
			}
		}
	}
	slices.Sort(moved)
	return slices.Compact(slices.DeleteFunc(moved, o.isHidden))
}

// SubmoduleBranch is a branch that was made in one of the user's submodules.
type SubmoduleBranch struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
}

// linkedCommit is a commit of a submodule that only the clone has.
type linkedCommit struct {
	in repository
	id string
}

// linkedCommits returns the tips of what commit's history needs from submodules,
// at any depth. With checkedOut it adds where they are now.
func (o *operation) linkedCommits(repositories []repository, commit string, checkedOut bool) (tips []linkedCommit, err error) {
	links := slices.Clone(o.Linked) // an earlier branch may still lack some
	submodules := map[string]string{}
	for i, r := range repositories {
		starts, args := []string{commit}, []string{"rev-list", "--parents", "--ignore-missing", "--stdin"}
		if maps.Copy(submodules, r.links); i > 0 {
			if starts, args = slices.Clone(links), append(args, o.notPushed()...); checkedOut && submodules[r.dir] != "" {
				starts = append(starts, strings.Fields(r.head())...)
			}
		}
		graph, err := r.Given(append(starts, negated(o.Known)...), "\n").Text(args...)
		if err != nil {
			return nil, err
		}
		var commits, parents []string
		for line := range strings.Lines(graph) {
			if ids := strings.Fields(line); len(ids) > 0 && isID(ids[0]) {
				commits, parents = append(commits, ids[0]), append(parents, ids[1:]...)
			}
		}
		isParent := set(parents)
		for _, id := range commits {
			if i > 0 && !isParent[id] {
				tips = append(tips, linkedCommit{r, id})
			}
		}
		if i == len(repositories)-1 {
			break
		}
		fields, err := r.Given(commits, "\n").List("diff-tree", "--stdin", "-r", "-m", "-z", "--root", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
		if err != nil {
			return nil, err
		}
		for ; len(fields) >= 2; fields = fields[2:] {
			if head := strings.Fields(fields[0]); len(head) == 5 && head[1] == gitlink && isID(head[3]) {
				links = append(links, head[3])
			}
		}
	}
	return tips, nil
}

// deliverLinked gives each commit a branch in the user's copy of its submodule.
// Where there is no copy, the commit stays unapplied.
func (o *operation) deliverLinked(commits []linkedCommit) ([]SubmoduleBranch, error) {
	made := []SubmoduleBranch{}
	for _, c := range commits {
		if !livetree.Valid(c.in.dir) || o.isHidden(c.in.dir) {
			continue
		}
		dir := path.Join(o.target.top, c.in.dir)
		repo, _ := gitrepo.Discover(dir, o.getenv("HOME")) // one that cannot be read is no copy
		if repo == nil || repo.Top != dir {
			continue
		}
		branch := "paddock/" + c.id[:12]
		if _, err := o.deliver(repo, c.in.Git, branch, c.id); err != nil {
			return nil, err
		}
		o.know(c.id)
		made = append(made, SubmoduleBranch{c.in.dir, branch})
	}
	return made, nil
}
