package view

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
)

// spareHome is $HOME inside when the host's cannot keep its path.
const spareHome = "/run/home"

// ownDir is one of Paddock's own directories.
type ownDir struct {
	// name is not resolved, so that the guard also pins the links in it.
	name string
	hostpath.Resolved
}

// Locate returns the user's home, or "" if there is none, and Paddock's directories.
func Locate(environ []string) (home string, dirs state.Dirs, err error) {
	b := newBuilder(Config{Environ: environ})
	err = b.locateHome()
	return b.hostHome, b.dirs, err
}

// findHome finds the user's home.
func (b *builder) findHome() {
	b.account = lookupAccount(b.uid, os.Getgid(), b.getenv)
	b.namedHome = b.getenv("HOME")
	if !filepath.IsAbs(b.namedHome) || filepath.Clean(b.namedHome) == "/" {
		b.namedHome = b.account.home
	}
	b.namedHome = filepath.Clean(b.namedHome)
	// System accounts have homes such as /usr/sbin and /nonexistent.
	home, err := b.paths.Resolve(b.namedHome)
	switch {
	case err != nil || !filepath.IsAbs(b.namedHome) || reserved(home.Path) || systemRoot(home.Path):
		b.namedHome = spareHome
	case home.Mode.IsDir():
		b.hostHome = home.Path
	case home.Exists:
		b.namedHome = spareHome
	}
}

// locateHome finds the user's home and Paddock's own directories.
func (b *builder) locateHome() error {
	b.findHome()
	base := b.hostHome
	if base == "" {
		base = "/tmp/paddock-" + strconv.Itoa(b.uid)
		if !filepath.IsAbs(b.getenv("XDG_STATE_HOME")) {
			if err := makePrivateDir(base); err != nil {
				return stateError(err)
			}
		}
	}
	b.dirs = state.Locate(base, b.getenv)
	// The next run may have other XDG variables, so the usual places count too.
	usual := state.Locate(base, func(string) string { return "" })
	for i, dir := range []string{b.dirs.Config, b.dirs.State, b.dirs.Cache, usual.Config, usual.State, usual.Cache} {
		found, err := b.paths.Resolve(dir)
		if err != nil {
			return stateError(err)
		}
		known := slices.ContainsFunc(b.own, func(own ownDir) bool { return own.name == dir })
		if !known && (i < 3 || found.Exists) {
			b.own = append(b.own, ownDir{dir, found})
		}
	}
	return nil
}

func (b *builder) isOwn(path string) bool {
	return slices.ContainsFunc(b.own, func(own ownDir) bool { return hostpath.Within(path, own.Path) })
}

// makePrivateDir makes sure that dir is the user's own, with mode 0700.
func makePrivateDir(dir string) error {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		info, err = os.Lstat(dir)
	}
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a directory of yours", dir)
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// hideOwnDirs covers Paddock's directories wherever a mount would show them.
func (b *builder) hideOwnDirs() error {
	for _, dir := range b.own {
		if !b.touchesHost(dir.name) {
			continue
		}
		if err := os.MkdirAll(dir.Path, 0o700); err != nil {
			return stateError(err)
		}
		b.hide = append(b.hide, guard.Rule{Path: dir.name, Origin: policy.Origin{Layer: "default"}})
	}
	return nil
}

func stateError(err error) error {
	return fmt.Errorf("cannot set up Paddock's own directories: %s\nfix that path, or set XDG_STATE_HOME to a directory that you can write",
		cause(err))
}
