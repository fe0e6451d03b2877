package layers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// readOwn reads one of the user's own files, and returns nil if there is none.
// A link that leads nowhere is an error: its rules were meant to hold.
func (l *loader) readOwn(path, layer string) (*policy.Policy, error) {
	l.Sources = append(l.Sources, path)
	info, err := os.Lstat(path)
	if hostpath.Missing(err) {
		return nil, nil
	}
	// Without a home, these files lie in /tmp, where anyone could have made them.
	if err == nil && l.Home == "" && !ownedByUser(info) {
		return nil, failure("use the policy", path, errors.New("it belongs to another user"), "set HOME or XDG_CONFIG_HOME to a directory of yours")
	}
	data, err := policy.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return policy.Parse(data, layer, path)
}

func ownedByUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && (int(stat.Uid) == os.Geteuid() || stat.Uid == 0)
}

func failure(action, path string, err error, next string) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot %s %s: %s\n%s", action, text.Escape(path), text.Escape(err.Error()), next)
}
