package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/tools/spec"
)

func (c *call) write() (Reply, error) {
	if strings.HasSuffix(c.path, "/") {
		return Reply{}, rejected("argument \"file_path\" ends with a slash\nname a file")
	}
	path, err := c.locate(c.path, true)
	if err != nil {
		return Reply{}, err
	}
	if slices.ContainsFunc(c.guarded, func(guarded string) bool { return hostpath.Within(path, guarded) }) {
		text := c.show(path) + " is guarded by the sandbox's policy, and cannot be created\ngo on without it, or ask the user to create it"
		return Reply{}, &failure{spec.Rejected, text, &Refusal{Path: path, Write: true}}
	}
	verb, err := c.writeFile(path, []byte(c.content))
	if err != nil {
		return Reply{}, c.explain(err, path, true)
	}
	return Reply{Text: fmt.Sprintf("%s %s (%s)", verb, c.show(path), count(len(c.content), "byte"))}, nil
}

func (c *call) writeFile(path string, data []byte) (verb string, err error) {
	// Another writer may make the file first, and yet another remove it.
	for range 100 {
		err = c.change(path, func(*os.File) ([]byte, error) { return data, nil })
		if !errors.Is(err, fs.ErrNotExist) {
			return "replaced", err
		}
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			break
		}
		if err = create(path, data); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return "created", err
}
