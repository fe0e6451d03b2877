package files

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/paddock/paddock/internal/tools/spec"
)

// failure is an error that has more to report than its text.
type failure struct {
	state   spec.State
	text    string
	refused *Refusal
}

func (f *failure) Error() string { return f.text }

func rejected(format string, args ...any) error {
	return &failure{state: spec.Rejected, text: fmt.Sprintf(format, args...)}
}

// explain puts the system's error about a path into words. Other errors already are.
func (c *call) explain(err error, path string, write bool) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	verb, next, refused := "read", "check the path", &Refusal{Path: path, Write: write}
	if write {
		verb = "write"
	}
	switch errno {
	case syscall.ENOENT:
		next, refused.Missing = "check the path, or look for the file with glob", true
	case syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.EBUSY:
		next = "use another path, or ask the user for access"
	case syscall.ENOSPC, syscall.EDQUOT:
		next, refused = "free some space and try again", nil
	default:
		refused = nil
	}
	return &failure{spec.Error, fmt.Sprintf("cannot %s %s: %v\n%s", verb, c.show(path), errno, next), refused}
}

// regular refuses all but a regular file, since others can block or never end.
func (c *call) regular(path string, mode fs.FileMode) error {
	kind := "a device"
	switch {
	case mode.IsRegular():
		return nil
	case mode.IsDir():
		return fmt.Errorf("%s is a directory\nlist it with ls, and name a file in it", c.show(path))
	case mode&fs.ModeSymlink != 0:
		return syscall.ELOOP
	case mode&fs.ModeNamedPipe != 0:
		kind = "a named pipe"
	case mode&fs.ModeSocket != 0:
		kind = "a socket"
	}
	return fmt.Errorf("%s is %s, not a regular file\nif you need it, use bash with a timeout", c.show(path), kind)
}
