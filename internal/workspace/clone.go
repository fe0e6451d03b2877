package workspace

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/gitbox"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// cloneInside is where the clone is while it is made beside the checkout.
const cloneInside = gitbox.Private + "/clone"

// cloner copies repositories by fetching, which shares no file with them and
// leaves behind their stashes, hooks and settings.
type cloner struct {
	*operation
	box *gitbox.Box
	// files is the checkout.
	files *livetree.Tree
}

func (o *operation) cloneRepositories(user *source, dir string) error {
	defer o.progress("cloning " + text.Escape(o.top))()
	box, err := o.start(0, append(slices.Clip(user.mounts), bind(dir, cloneInside, true))...)
	if err != nil {
		return err
	}
	files, err := livetree.Open(user.dir)
	if err != nil {
		return err
	}
	defer files.Close()
	git := box.In(o.top)
	branch, err := git.Text("symbolic-ref", "-q", "HEAD")
	if gitbox.Status(err) != 1 && err != nil { // 1 is a detached HEAD
		return err
	}
	start := "HEAD"
	if chosen := o.config.Branch; chosen != "" && "refs/heads/"+chosen != branch {
		if o.config.Uncommitted {
			return fmt.Errorf("the uncommitted changes are not on the branch %s\nswitch to it, or start without them", text.Escape(chosen))
		}
		branch = "refs/heads/" + chosen
		if start = branch; git.Run("show-ref", "--verify", "-q", branch) != nil {
			return fmt.Errorf("%s has no branch %s\nmake it first: git branch %s", text.Escape(o.top), text.Escape(chosen), text.Shell(chosen))
		}
	}
	commit, err := objectID(git, "rev-parse", "-q", "--verify", start+"^{commit}")
	if gitbox.Status(err) != 1 && err != nil { // 1 is an unborn branch
		return err
	}
	return cloner{o, box, files}.clone(".", branch, commit)
}

// clone copies the repository at dir, and checks out commit on branch. Either may be "".
func (c cloner) clone(dir, branch, commit string) error {
	origin := path.Join(c.top, dir)
	from, to := c.box.In(origin), c.box.In(path.Join(cloneInside, dir))
	format, err := from.Text("rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	steps := [][]string{{"init", "-q", "--template=", "--object-format=" + format}}
	fetch := []string{"fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-head-ok", "--update-shallow"}
	if c.config.Depth > 0 && commit != "" {
		steps = append(steps, append(fetch, fmt.Sprint("--depth=", c.config.Depth), origin, commit))
	} else if c.config.Depth <= 0 {
		fetch = append(fetch, origin, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+refs/remotes/*:refs/remotes/*", "^refs/remotes/*/HEAD")
		steps = append(steps, append(fetch, strings.Fields(commit)...))
	}
	if branch != "" {
		steps = append(steps, []string{"symbolic-ref", "HEAD", branch})
	}
	if commit != "" {
		steps = append(steps, []string{"update-ref", "--no-deref", cmp.Or(branch, "HEAD"), commit}, []string{"read-tree", commit})
	}
	for _, step := range steps {
		if err := to.Run(step...); err != nil && step[0] == "fetch" {
			return cmp.Or(blameFullDisk("cannot clone "+text.Escape(origin), c.config.Dir, err), fetchFailure(from, origin, err))
		} else if err != nil {
			return err
		}
	}
	tips, err := to.Text("rev-parse", "--all")
	c.Known = append(c.Known, strings.Fields(tips+" "+commit)...)
	if err := cmp.Or(err, c.configure(dir, from, to)); err != nil {
		return err
	}
	return c.checkOut(dir, to)
}

// fetchFailure explains a failed fetch. Git calls a partial clone corrupt.
func fetchFailure(from gitbox.Git, origin string, err error) error {
	remote, _ := from.Text("config", "extensions.partialClone") // both fail if there is none
	promisors, _ := from.List("config", "-z", "--type=bool", "--get-regexp", `^remote\..*\.promisor$`)
	for _, setting := range promisors {
		if key, ok := strings.CutSuffix(setting, ".promisor\ntrue"); ok {
			remote = cmp.Or(remote, strings.TrimPrefix(key, "remote."))
		}
	}
	if remote == "" {
		return fmt.Errorf("cannot clone %s: %w\nif it borrows objects, make it whole with git repack -a, or use --workspace direct", text.Escape(origin), err)
	}
	return fmt.Errorf("cannot clone %s: it is a partial clone, and lacks objects that only its remote has\n"+
		"set workspace.depth = 1 in the policy, use --workspace direct, or make it whole: git -C %s fetch --refetch --no-filter %s",
		text.Escape(origin), text.Shell(origin), text.Shell(remote))
}

func (c cloner) checkOut(dir string, git gitbox.Git) error {
	entries, err := git.List("ls-files", "-z", "--stage")
	if err != nil {
		return err
	}
	var hidden []string
	var submodules [][2]string
	for _, line := range entries {
		head, name, _ := strings.Cut(line, "\t")
		if c.isHidden(path.Join(dir, name)) {
			hidden = append(hidden, name)
		} else if fields := strings.Fields(head); len(fields) == 3 && fields[0] == gitlink && livetree.Valid(name) {
			c.Pointers = append(c.Pointers, pointer{exact(path.Join(dir, name)), fields[1]})
			submodules = append(submodules, [2]string{name, fields[1]})
		}
	}
	if len(hidden) > 0 {
		c.notify("%s is hidden but tracked, so the clone's history holds it\nto keep it secret, remove it from the history", text.Escape(path.Join(dir, hidden[0])))
		err = git.Given(hidden, "\x00").Run("update-index", "--skip-worktree", "-z", "--stdin")
	}
	if err != nil {
		return err
	}
	if err := git.Run("checkout-index", "--all", "--index"); err != nil {
		return err
	}
	for _, submodule := range submodules {
		name, commit := path.Join(dir, submodule[0]), submodule[1]
		if mode, _ := c.files.Kind(name + "/.git"); mode == livetree.Absent {
			continue // the user has not checked it out either
		}
		if c.box.In(path.Join(c.top, name)).Run("cat-file", "-e", commit) != nil {
			c.notify("the submodule %s is left empty: your copy lacks its commit\nrun git submodule update, here or inside", text.Escape(name))
			continue
		}
		if err := c.clone(name, "", commit); err != nil {
			return err
		}
		// This fails for a repository that .gitmodules does not list, which needs none.
		_ = git.Run("submodule", "init", "--", ":(literal)"+submodule[0])
	}
	return nil
}
