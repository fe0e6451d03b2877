package gitrepo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

// Repo locates a checkout. Its paths pass through no symbolic link.
type Repo struct {
	// Top is the root of the work tree.
	Top string
	// GitDir holds HEAD and the index.
	GitDir string
	// CommonDir holds objects, refs and config. It differs from GitDir in a
	// linked worktree.
	CommonDir string
}

// Discover returns the repository that holds workspace, or nil if there is none
// that a sandbox may be given. The caller makes the result writable, so a git
// directory outside the work tree counts only if it points back at that tree.
func Discover(workspace, home string) (*Repo, error) {
	start, err := filepath.EvalSymlinks(workspace)
	var own unix.Stat_t
	if err == nil {
		err = unix.Stat(start, &own)
	}
	if err != nil {
		return nil, discoverError(workspace, err)
	}
	if resolved := realPath(home); resolved != "" {
		home = resolved
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		var top, dotGit unix.Stat_t
		if dir != start && hostpath.Within(home, dir) || unix.Stat(dir, &top) != nil || top.Dev != own.Dev {
			return nil, nil
		}
		switch err := unix.Lstat(Join(dir, ".git"), &dotGit); {
		case err == nil:
			isDir := dotGit.Mode&unix.S_IFMT == unix.S_IFDIR
			repo := open(dir, isDir)
			if repo != nil && ownedBy(own.Uid, repo.Top, Join(dir, ".git"), repo.GitDir, repo.CommonDir) {
				return repo, nil
			}
			// Git looks past a directory that is no repository, and past nothing else.
			if repo != nil || !isDir {
				return nil, nil
			}
		case !hostpath.Missing(err) && !errors.Is(err, unix.EACCES):
			return nil, discoverError(dir, err)
		}
		if dir == "/" {
			return nil, nil
		}
	}
}

func discoverError(dir string, err error) error {
	return fmt.Errorf("cannot look for a git repository in %s: %s\ncheck that the directory exists and can be read",
		text.Escape(dir), text.Escape(err.Error()))
}

func ownedBy(workspaceOwner uint32, paths ...string) bool {
	for _, path := range paths {
		var st unix.Stat_t
		if unix.Lstat(path, &st) != nil || st.Uid != workspaceOwner && int(st.Uid) != os.Geteuid() {
			return false
		}
	}
	return true
}

func open(top string, isDir bool) *Repo {
	gitDir := Join(top, ".git")
	if !isDir {
		if gitDir = GitDirOf(top); gitDir == "" {
			return nil
		}
	}
	repo := &Repo{Top: top, GitDir: gitDir, CommonDir: gitDir}
	// A commondir anywhere but in worktrees/NAME is not git's work, and is not followed.
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" && CommonDirOf(gitDir) == filepath.Dir(parent) {
		repo.CommonDir = filepath.Dir(parent)
	}
	for _, path := range []string{gitDir + "/HEAD", repo.CommonDir + "/objects", repo.CommonDir + "/refs"} {
		var st unix.Stat_t
		if unix.Lstat(path, &st) != nil {
			return nil
		}
	}
	if hostpath.Within(repo.CommonDir, top) || WorkTreeOf(gitDir) == top {
		return repo
	}
	return nil
}

// GitDirOf returns the real path that top/.git leads to, or "". It verifies nothing.
func GitDirOf(top string) string {
	dotGit := Join(top, ".git")
	target, err := ReadPointer(dotGit)
	if errors.Is(err, ErrNotRegular) {
		target = dotGit
	}
	return realPath(target)
}

// CommonDirOf returns the real path that a git directory's commondir file leads
// to, or else gitDir. It verifies nothing.
func CommonDirOf(gitDir string) string {
	target, _ := ReadPointer(gitDir + "/commondir")
	if common := realPath(target); common != "" {
		return common
	}
	return gitDir
}

// WorkTreeOf returns the real path of the work tree that a git directory points
// back at, or "" if it names none that exists.
func WorkTreeOf(gitDir string) string {
	if filepath.Base(filepath.Dir(gitDir)) == "worktrees" {
		// The last component stays unresolved: it is the link being verified.
		if target, _ := ReadPointer(gitDir + "/gitdir"); target != "" {
			dir, _ := filepath.Split(target)
			return realPath(dir)
		}
	}
	for _, name := range []string{"/config.worktree", "/config"} {
		entries, _ := ReadConfig(gitDir + name)
		if tree := (&Config{Entries: entries}).Get("core.worktree"); tree != "" {
			return realPath(Join(gitDir, tree))
		}
	}
	return ""
}
