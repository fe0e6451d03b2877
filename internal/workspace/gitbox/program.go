package gitbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
)

const systemPath = "/usr/bin:/bin:/usr/local/bin"

var errNoGit = errors.New("git is not installed, and git workspaces, diff, apply, checkpoint and undo need it\ninstall git 2.34 or later")

// Program is the real path of git.
type Program string

// Find prefers the system's git to one on path, and takes none from beneath
// untrusted, where a sandbox may have put it.
func Find(path, untrusted string) (Program, error) {
	for _, dir := range filepath.SplitList(systemPath + ":" + path) {
		found, err := filepath.EvalSymlinks(dir + "/git")
		if err != nil || !filepath.IsAbs(dir) || hostpath.Within(dir, untrusted) || hostpath.Within(found, untrusted) {
			continue
		}
		if info, err := os.Stat(found); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return Program(found), nil
		}
	}
	return "", errNoGit
}

func (p Program) searchPath() string { return filepath.Dir(string(p)) + ":" + systemPath }

// mounts shows the system's programs and libraries, and those beside git.
func (p Program) mounts() []plan.Mount {
	if p == "" {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(string(p)))
	var mounts []plan.Mount
	for _, path := range []string{
		"/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache",
		string(p), filepath.Join(prefix, "lib"), filepath.Join(prefix, "libexec"),
	} {
		info, err := os.Lstat(path)
		if err != nil || slices.ContainsFunc(mounts, func(m plan.Mount) bool { return hostpath.Within(path, m.Path) }) {
			continue
		}
		source, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil:
		case info.Mode()&os.ModeSymlink != 0 && hostpath.Within(source, "/usr"):
			mounts = append(mounts, plan.Mount{Kind: plan.Symlink, Path: path, Source: source})
		default:
			mounts = append(mounts, plan.Mount{Kind: plan.Bind, Path: path, Source: source})
		}
	}
	return mounts
}
