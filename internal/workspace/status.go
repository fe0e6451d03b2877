package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// maxRepositories bounds the search for repositories nested in a clone.
const maxRepositories = 1000

// repositories returns a git for the clone, and for each repository in it that is not ignored.
func (o *operation) repositories() ([]gitbox.Git, error) {
	if _, err := o.work.reader(); err != nil {
		return nil, err
	}
	var found []gitbox.Git
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		dir := path.Join(o.top, dirs[0])
		git := o.work.reading.In(dir, "GIT_CEILING_DIRECTORIES="+path.Dir(dir))
		lines, err := git.List("ls-files", "-z", "--stage", "--others", "--exclude-standard")
		if err != nil {
			return nil, err
		}
		if found = append(found, git); len(found) > maxRepositories {
			return nil, errors.New("the clone holds too many repositories")
		}
		for _, line := range lines {
			_, name, _ := strings.Cut(line, "\t")
			if strings.HasSuffix(line, "/") {
				name = line
			} else if !strings.HasPrefix(line, "160000 ") {
				continue
			}
			if name = path.Join(dirs[0], name); kindOf(o.work.dir, name+"/.git") != livetree.Absent {
				dirs = append(dirs, name)
			}
		}
	}
	return found, nil
}

// uncommitted returns git's short status, as "XY path".
func uncommitted(git gitbox.Git) ([]string, error) {
	return git.List("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
}

// heads returns the commits that are checked out in the clone, and whether the
// files are the same as those. A repository that cannot be read has none.
func (o *operation) heads() (commits []string, clean bool) {
	repositories, err := o.repositories()
	if err != nil {
		return nil, false
	}
	for _, git := range repositories {
		if commit, err := objectID(git, "rev-parse", "-q", "--verify", "HEAD"); err == nil {
			commits = append(commits, commit)
		}
	}
	status, err := uncommitted(repositories[0])
	return commits, err == nil && len(status) == 0
}

// Unapplied reports whether the clone holds work that exists nowhere else. With
// an error it reports true.
func (w *Workspace) Unapplied() (bool, error) {
	if !exists(w.path(cloneDir)) {
		return false, nil
	}
	unapplied := true
	err := w.use("look for unapplied work", func(o *operation) error {
		_, now, changes, err := o.changesSince(o.Base)
		if err != nil || now.gap != "" || len(changes) > 0 && now.tree != o.Branched {
			return err
		}
		// These are in no snapshot, and the clone was given none of them.
		if slices.ContainsFunc(o.hidden, func(name string) bool { return kindOf(o.work.dir, name) != livetree.Absent }) {
			return nil
		}
		repositories, err := o.repositories()
		if err != nil {
			return err
		}
		for _, git := range repositories {
			if has, err := o.holdsWork(git); has || err != nil {
				return err
			}
		}
		unapplied = false
		return nil
	})
	return unapplied, err
}

// holdsWork looks for what no snapshot shows: commits, stashes, other worktrees,
// and content that is only staged.
func (o *operation) holdsWork(git gitbox.Git) (bool, error) {
	args := []string{"rev-list", "--max-count=1", "--ignore-missing", "--all", "--stdin", "--not"}
	for _, remote := range o.Remotes {
		args = append(args, "--remotes="+remote+"/*")
	}
	if commit, err := git.Given(negated(o.Known), "\n").Text(args...); commit != "" || err != nil {
		return true, err
	}
	if worktrees, err := git.Text("worktree", "list", "--porcelain"); strings.Contains(worktrees, "\nworktree ") || err != nil {
		return true, err
	}
	status, err := uncommitted(git)
	return slices.ContainsFunc(status, func(line string) bool {
		return len(line) < 2 || line[1] != ' ' && line[0] != ' ' && line[0] != '?' && line[0] != 'D'
	}), err
}

func negated(commits []string) (lines []string) {
	for _, commit := range commits {
		lines = append(lines, "^"+commit)
	}
	return lines
}

// Info describes a workspace. Branch and Subject come from the sandbox.
type Info struct {
	Mode     Mode   `json:"mode"`
	Checkout string `json:"checkout"`
	// Size is the bytes kept for it, outside the checkout.
	Size int64 `json:"size"`
	// Branch, Commit and Subject are those of a clone's HEAD, if it has them.
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Changed counts the files that a diff would show.
	Changed     int `json:"changed"`
	Checkpoints int `json:"checkpoints"`
}

// Describe says what is kept. With an error, it still returns what it found.
func (w *Workspace) Describe() (Info, error) {
	info := Info{Mode: w.config.Mode, Checkout: w.config.Checkout, Size: size(w.config.Dir)}
	if w.config.Mode == None || !Kept(w.config.Dir) {
		return info, nil
	}
	err := w.use("describe the workspace", func(o *operation) error {
		info.Checkpoints = len(o.History)
		// The caller may have no policy to say what is hidden.
		for _, name := range o.EverHidden {
			o.hidden = append(o.hidden, string(name))
		}
		_, _, changes, err := o.changesSince(o.Base)
		if info.Changed = len(changes); err != nil || o.config.Mode != Git {
			return err
		}
		git, err := o.work.reader()
		if err != nil {
			return err
		}
		// These fail when HEAD is detached or unborn.
		branch, _ := git.Text("symbolic-ref", "-q", "--short", "HEAD")
		last, _ := git.Text("log", "-1", "--no-show-signature", "--format=%H %s")
		info.Branch = branch[:min(len(branch), 256)]
		if commit, subject, _ := strings.Cut(last, " "); isID(commit) {
			info.Commit, info.Subject = commit, subject[:min(len(subject), 256)]
		}
		return nil
	})
	return info, err
}

// size adds up the files that can be reached. It opens none, and cannot be led out of dir.
func size(dir string) (total int64) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
