package transfer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

type named string

func (n named) String() string { return text.Escape(string(n)) }

// Locate opens the directory that holds a path. If into is set and the path is a
// directory, the place is that name in it.
//
// A sandbox can write beneath each of untrusted, so there no symbolic link is
// followed. The caller closes the place's Dir.
func Locate(path, into string, untrusted []string) (Place, error) {
	given := path
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return Place{}, err
		}
		path = dir + "/" + path // not cleaned: ".." may follow a link
	}
	found, err := new(hostpath.Resolver).Resolve(path)
	if err != nil {
		return Place{}, failure("find", named(given), err)
	}
	for _, link := range found.Links {
		if holder(link.Path, untrusted) != "" {
			return Place{}, fmt.Errorf("%s is a symbolic link that the sandbox could have made\nif you mean %s, name that",
				text.Escape(link.Path), text.Escape(found.Path))
		}
	}
	dir, name := filepath.Split(found.Path)
	switch {
	case into != "" && found.Mode.IsDir():
		dir, name = found.Path, into
	case into != "" && strings.HasSuffix(given, "/"):
		return Place{}, failure("write to", named(given), errors.New("there is no such directory"))
	case found.Mode.IsDir():
		dir, name = found.Path, "."
	}
	root, err := openDir(filepath.Clean(dir), untrusted)
	if err != nil {
		return Place{}, failure("open", named(dir), err)
	}
	return Place{root, name}, nil
}

// holder returns the outermost of dirs that holds a path, or "".
func holder(path string, dirs []string) (outermost string) {
	for _, dir := range dirs {
		if hostpath.Within(path, dir) && (outermost == "" || len(dir) < len(outermost)) {
			outermost = dir
		}
	}
	return outermost
}

// openDir goes step by step where a sandbox could swap a directory for a link.
func openDir(path string, untrusted []string) (*os.Root, error) {
	start := holder(path, untrusted)
	if start == "" {
		return os.OpenRoot(path)
	}
	dir, err := os.OpenRoot(start)
	for _, name := range strings.FieldsFunc(path[len(start):], func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := dir
		dir, err = enter(Place{parent, name})
		_ = parent.Close()
	}
	return dir, err
}

// move renames between two open directories, which os.Root cannot.
func move(from, to Place) error {
	fromDir, err := from.Dir.Open(".")
	if err != nil {
		return err
	}
	defer fromDir.Close()
	toDir, err := to.Dir.Open(".")
	if err != nil {
		return err
	}
	defer toDir.Close()
	return unix.Renameat(int(fromDir.Fd()), from.Name, int(toDir.Fd()), to.Name)
}
