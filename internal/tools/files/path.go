package files

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	mostPath  = 4096
	mostLinks = 40
)

// locate turns a path as a model wrote it into an absolute one without links.
func (c *call) locate(name string, write bool) (string, error) {
	if len(name) > mostPath || strings.ContainsRune(name, 0) {
		return "", rejected("the path %.80q holds a NUL or is over %d bytes long\ncheck the path", name, mostPath)
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", rejected("cannot expand ~: %v\ngive an absolute path", err)
		}
		name = home + name[1:]
	}
	if !filepath.IsAbs(name) {
		name = c.workspace + "/" + name
	}
	path := followLinks(name)
	for _, p := range []string{path, filepath.Clean(name)} {
		if slices.ContainsFunc(c.hidden, func(hidden string) bool { return hostpath.Within(p, hidden) }) {
			text := fmt.Sprintf("%s is hidden by the sandbox's policy\ngo on without it, or ask the user for access", c.show(p))
			return "", &failure{spec.Rejected, text, &Refusal{Path: p, Write: write}}
		}
	}
	return path, nil
}

// followLinks resolves an absolute path as far as it exists. Unlike
// filepath.EvalSymlinks, it follows a link whose target is yet to be made.
func followLinks(path string) string {
	done := "/"
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(done, name)
		target, err := os.Readlink(next)
		if err != nil || links == mostLinks {
			done = next
			continue
		}
		links++
		if path = target + "/" + path; filepath.IsAbs(target) {
			done = "/"
		}
	}
	return done
}

// show names a path as a model would: from the workspace, and on one line.
func (c *call) show(path string) string {
	if path == c.workspace {
		return "."
	}
	if rest, ok := strings.CutPrefix(path, c.workspace+"/"); ok {
		if path = rest; path == "~" || strings.HasPrefix(path, "~/") {
			path = "./" + path
		}
	}
	return quoteOdd(path)
}

func quoteOdd(name string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// open opens a regular file for reading. It looks first, because merely opening a
// pipe or a device has effects, and again after, because the path may have changed.
func (c *call) open(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := c.regular(path, info.Mode()); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if info, err = file.Stat(); err == nil {
		err = c.regular(path, info.Mode())
	}
	if err != nil {
		_ = file.Close() // only read
		return nil, err
	}
	return file, nil
}
