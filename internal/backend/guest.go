package backend

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// FindGuest returns the real path of the paddock binary: path if it is given, or else
// $PADDOCK_BIN, the one beside this program, or the one on PATH.
func FindGuest(path string) (string, error) {
	if path == "" {
		path = os.Getenv("PADDOCK_BIN")
	}
	if self, err := os.Executable(); path == "" && err == nil {
		// A program of that name is the caller, which is never run again.
		beside := filepath.Join(filepath.Dir(self), "paddock")
		if _, err := exec.LookPath(beside); err == nil && beside != self {
			path = beside
		}
	}
	if path == "" {
		path = "paddock"
	}
	path, err := exec.LookPath(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find the paddock binary: %w\ninstall it on PATH, or set PADDOCK_BIN", err)
	}
	return path, nil
}
