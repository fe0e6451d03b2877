package layers

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// PersonalFile returns the path of the user's own policy for a resolved workspace.
func PersonalFile(dirs state.Dirs, workspace string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, filepath.Base(workspace))
	return dirs.Config + "/projects/" + name[:min(len(name), 64)] + "-" + hash([]byte(workspace))[:16] + ".toml"
}

// SaveAllow adds an allow rule to the user's own policy for a workspace, and
// returns that file.
func SaveAllow(dirs state.Dirs, workspace, rule string) (file string, err error) {
	parsed, err := policy.ParseHostRule(rule)
	if err != nil {
		return "", err
	}
	if workspace, err = resolve(workspace); err != nil {
		return "", err
	}
	file = PersonalFile(dirs, workspace)
	cannot := func(err error) error {
		return failure("save the rule in", file, err, "check its permissions, or add "+parsed.String()+" to network.allow there yourself")
	}
	lock, err := lockDir(filepath.Dir(file))
	if err != nil {
		return "", cannot(err)
	}
	defer func() { _ = lock.Close() }()

	target, mode := file, fs.FileMode(0o600)
	data := []byte("# Your own policy for " + text.Escape(workspace) + "\n")
	if _, err := os.Lstat(file); !hostpath.Missing(err) {
		if data, err = policy.ReadFile(file); err != nil {
			return "", err
		}
		// It may be a link into the user's dotfiles, which stays one.
		if target, err = filepath.EvalSymlinks(file); err != nil {
			return "", cannot(err)
		}
		if info, err := os.Stat(target); err == nil {
			mode = info.Mode().Perm()
		}
	}
	if data, err = policy.AddAllow(data, file, parsed); err != nil {
		return "", err
	}
	if err := hostfile.ReplaceSynced(target, data, mode); err != nil {
		return "", cannot(err)
	}
	return file, nil
}

// lockDir locks a directory, since a file's lock would not outlast its replacement.
func lockDir(path string) (*os.File, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	return hostpath.Lock(path, os.O_RDONLY, syscall.LOCK_EX)
}
