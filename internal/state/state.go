// Package state locates what Paddock keeps on the host. None of it is ever
// visible inside a sandbox, apart from that sandbox's private home.
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"
)

// Dirs are Paddock's own directories. They may not exist yet, and whoever
// creates one gives it mode 0700.
type Dirs struct {
	Config, State, Cache string
}

// Locate follows the XDG base directory specification, which ignores a
// relative path in its variables.
func Locate(home string, getenv func(string) string) Dirs {
	dir := func(variable, fallback string) string {
		base := getenv(variable)
		if !filepath.IsAbs(base) {
			base = filepath.Join(home, fallback)
		}
		return filepath.Join(base, "paddock")
	}
	return Dirs{
		Config: dir("XDG_CONFIG_HOME", ".config"),
		State:  dir("XDG_STATE_HOME", ".local/state"),
		Cache:  dir("XDG_CACHE_HOME", ".cache"),
	}
}

// Workspace returns the directory for what is kept per workspace. The path
// carries the layout's version.
func (d Dirs) Workspace(workspace string) string {
	sum := sha256.Sum256([]byte(workspace))
	return filepath.Join(d.State, "v1", "workspaces", hex.EncodeToString(sum[:16]))
}

// Getenv returns os.Getenv for another environment.
func Getenv(environ []string) func(string) string {
	return func(name string) string {
		for _, variable := range environ {
			if key, value, _ := strings.Cut(variable, "="); key == name {
				return value
			}
		}
		return ""
	}
}
