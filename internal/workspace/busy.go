package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/text"
)

// checkIdle refuses a branch that a rebase or bisect will come back to. HEAD is
// detached meanwhile, so git does not list the branch as checked out.
func checkIdle(repo *gitrepo.Repo, branch string) error {
	dirs := []string{repo.CommonDir}
	linked, err := os.ReadDir(repo.CommonDir + "/worktrees")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.New(text.Escape(err.Error()))
	}
	for _, e := range linked {
		if !e.Type().IsRegular() {
			dirs = append(dirs, repo.CommonDir+"/worktrees/"+e.Name())
		}
	}
	for _, dir := range dirs {
		for _, state := range []struct{ file, what string }{
			{"rebase-merge/head-name", "rebase"}, {"rebase-merge/update-refs", "rebase"},
			{"rebase-apply/head-name", "rebase"}, {"BISECT_START", "bisect"},
		} {
			data, err := gitrepo.ReadFile(dir+"/"+state.file, 1<<20)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return errors.New(text.Escape(err.Error()))
			}
			if names := strings.Split(string(data), "\n"); slices.Contains(names, branch) || slices.Contains(names, "refs/heads/"+branch) {
				return fmt.Errorf("the branch %s is in the middle of a %s\nfinish that first, or choose another name", text.Escape(branch), state.what)
			}
		}
	}
	return nil
}
