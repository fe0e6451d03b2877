package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace/gitbox"
)

// maxPack bounds the commits that one branch may bring.
const maxPack = 4 << 30

// Branched is the result of bringing commits over.
type Branched struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Commits counts those that no branch of the checkout had.
	Commits int `json:"commits"`
	// Uncommitted are the paths whose changes are not in the branch.
	Uncommitted []string `json:"uncommitted"`
	// Submodules says that a nested repository has work that only the clone holds.
	Submodules bool `json:"submodules"`
	// SubmoduleBranches hold the commits that the branch needs from submodules.
	SubmoduleBranches []SubmoduleBranch `json:"submodule_branches"`
}

// ApplyBranch makes a branch in the user's repository from a revision of the clone,
// by default HEAD, or moves one forward. It writes no file of the checkout.
func (w *Workspace) ApplyBranch(branch, from string) (result Branched, err error) {
	if w.config.Mode == Direct {
		return result, errDirect
	}
	result = Branched{Branch: branch, Uncommitted: []string{}}
	err = w.use("bring the commits over", func(o *operation) error {
		if o.target.repo == nil {
			return fmt.Errorf("%s is no longer a git repository\nname one with --to, or apply the files instead, without --branch", text.Escape(o.top))
		}
		// Before the status, so that no later edit passes for delivered.
		now, err := o.work.snapshot(o.Base)
		if err != nil {
			return err
		}
		repositories, err := o.repositories()
		if err != nil {
			return err
		}
		clone := repositories[0]
		status, err := clone.uncommitted()
		if err != nil {
			return err
		}
		result.Commit, err = objectID(clone.Git, "rev-parse", "-q", "--verify", "--end-of-options", cmp.Or(from, "HEAD")+"^{commit}")
		if err != nil && from != "" {
			return fmt.Errorf("the sandbox has no commit %s\nname one of its branches, tags or stashes", text.Escape(from))
		} else if err != nil {
			return errors.New("the sandbox has no commit to bring over\ncommit inside, or apply the files, without --branch")
		}
		if err := o.deliverAll(repositories, &result, from == ""); err != nil {
			return err
		}
		result.Submodules = slices.ContainsFunc(repositories[1:], func(r repository) bool {
			held, err := o.heldIn(r)
			return len(held) > 0 || err != nil
		})
		if result.Commit == clone.head() {
			for _, line := range status {
				result.Uncommitted = append(result.Uncommitted, line[min(len(line), 3):])
			}
			if len(status) == 0 && !result.Submodules {
				o.Branched = now.tree
			}
		}
		return o.saveRecord()
	})
	return result, err
}

// deliverAll makes the branch, and brings what it needs from submodules.
func (o *operation) deliverAll(repositories []repository, result *Branched, checkedOut bool) error {
	linked, err := o.linkedCommits(repositories, result.Commit, checkedOut)
	if err != nil {
		return err
	}
	// Saved first, so that no kill leaves a branch whose needs are forgotten.
	for _, c := range linked {
		o.Linked = union(o.Linked, c.id)
	}
	if err := o.saveRecord(); err != nil {
		return err
	}
	if result.Commits, err = o.deliver(o.target.repo, repositories[0].Git, result.Branch, result.Commit); err != nil {
		return err
	}
	if result.SubmoduleBranches, err = o.deliverLinked(linked); err == nil {
		o.know(result.Commit)
	}
	return err
}

// deliver points a branch at commit, and counts the commits that are new. The two
// repositories are in different boxes, and only a pack passes between them.
func (o *operation) deliver(repo *gitrepo.Repo, clone gitbox.Git, branch, commit string) (int, error) {
	defer o.progress("copying the commits")()
	box, err := o.start(patience, bind(repo.CommonDir, repo.CommonDir, true))
	if err != nil {
		return 0, err
	}
	// Its work tree is not there, and nothing here needs one.
	user := box.In("/", "GIT_DIR="+repo.GitDir, "GIT_WORK_TREE="+gitbox.Private+"/tmp")
	ref := "refs/heads/" + branch
	if strings.HasPrefix(branch, "-") || branch == "HEAD" || user.Run("check-ref-format", ref) != nil {
		return 0, fmt.Errorf("%q is not a valid name for a branch\nchoose another, such as agent/fix", branch)
	}
	worktrees, err := user.Text("worktree", "list", "--porcelain")
	if err != nil {
		return 0, err
	}
	if strings.Contains(worktrees+"\n", "\nbranch "+ref+"\n") || user.Run("symbolic-ref", "-q", ref) == nil {
		return 0, fmt.Errorf("the branch %s is checked out\nchoose another name, then merge that branch", text.Escape(branch))
	}
	if err := checkIdle(repo, branch); err != nil {
		return 0, err
	}
	if err := o.copyCommits(clone, user, repo.CommonDir, commit); err != nil {
		return 0, err
	}
	old, _ := objectID(user, "rev-parse", "-q", "--verify", ref) // update-ref checks that there is none
	if old != "" && user.Run("merge-base", "--is-ancestor", old, commit) != nil {
		return 0, fmt.Errorf("the branch %s has commits that the sandbox lacks\nchoose another name", text.Escape(branch))
	}
	counted, err := user.Text("rev-list", "--count", commit, "--not", "--branches")
	if err != nil {
		return 0, err
	}
	count, _ := strconv.Atoi(counted)
	if err := user.Run("update-ref", "--no-deref", "-m", "paddock apply", ref, commit, old); err != nil {
		return count, cmp.Or(blameFullDisk("cannot make the branch", repo.CommonDir, err), err)
	}
	return count, nil
}

func (o *operation) copyCommits(clone, user gitbox.Git, userDir, commit string) error {
	found, err := user.Given(o.Known, "\n").Text("cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	shared := slices.DeleteFunc(strings.Split(found, "\n"), func(line string) bool { return !isID(line) })
	// A commit that only the checkout still has would stop the packing.
	if found, err = clone.Given(shared, "\n").Text("cat-file", "--batch-check=%(objectname)"); err != nil {
		return err
	}
	shared = slices.DeleteFunc(strings.Split(found, "\n"), func(line string) bool { return !isID(line) })
	pack, err := os.Create(o.scratch + "/pack")
	if err != nil {
		return stateFailure(err)
	}
	defer pack.Close()
	err = clone.Given(append(negated(shared), commit), "\n").Stream(gitbox.Limit(pack, maxPack), "pack-objects", "-q", "--revs", "--stdout")
	if _, seekErr := pack.Seek(0, io.SeekStart); cmp.Or(err, seekErr) != nil {
		return cmp.Or(err, seekErr)
	}
	if err = user.From(pack).Run("index-pack", "--stdin", "--strict"); err == nil {
		err = user.Run("rev-list", "--quiet", "--objects", commit+"^{commit}", "--not", "--branches")
	}
	if err != nil {
		return cmp.Or(blameFullDisk("cannot copy the commits", userDir, err),
			fmt.Errorf("the sandbox's commits were refused: %w\nrepair them inside, or apply the files, without --branch", err))
	}
	return nil
}
