package vm

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/text"
)

const (
	// unusedFor is how long an entry outlasts its last use. Once there are more than
	// crowded, as where paddock is often built, it is an hour.
	unusedFor = 7 * 24 * time.Hour
	crowded   = 12
)

// cached returns the real path of a file that write makes from some files and words. It is
// made again when one of them changes. Concurrent starts may each make it, and either will do.
func (m *machine) cached(kind string, files, words []string, write func(io.Writer) error) (string, error) {
	key := sha256.New()
	for _, file := range files {
		var stat unix.Stat_t
		_ = unix.Stat(file, &stat) // a missing one counts as such
		_, _ = fmt.Fprintf(key, "%q %d %d %v %v\n", file, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
	}
	_, _ = fmt.Fprintf(key, "%q", words)
	dir := filepath.Join(m.Dirs.Cache, "vm", "v1")
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", cacheError(err)
	}
	path := filepath.Join(dir, fmt.Sprintf("%s-%x", kind, key.Sum(nil)[:16]))
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return path, nil
	}
	pruneCache(dir)
	file, err := os.CreateTemp(dir, "partial-")
	if err != nil {
		return "", cacheError(err)
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone if all went well
	defer file.Close()
	// The writer keeps its first error for Flush.
	out := bufio.NewWriter(file)
	if err := write(out); err != nil && out.Flush() == nil {
		return "", err
	}
	// Synced, or a crash could leave an entry that never boots.
	if err = errors.Join(out.Flush(), file.Sync()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return "", cacheError(err)
	}
	return path, nil
}

func cacheError(err error) error {
	return fmt.Errorf("cannot keep the VM's boot files: %s\nmake room there, or set XDG_CACHE_HOME", text.Escape(err.Error()))
}

// pruneCache cannot harm a running VM, which has loaded what it needs.
func pruneCache(dir string) {
	entries, _ := os.ReadDir(dir)
	age := unusedFor
	if len(entries) > crowded {
		age = time.Hour
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
