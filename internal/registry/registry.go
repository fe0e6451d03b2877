// Package registry keeps a directory for each sandbox. A sandbox runs exactly as
// long as its supervisor holds the lock in that directory, so a crash or a reboot
// cannot leave a record that says otherwise.
package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

const (
	lockName = "lock"
	// generated starts the name of a run that the user has not named.
	generated = "run-"
	// piSession starts the names that the pi package makes up.
	piSession = "pi-"
	removed   = ".removed-"
	// keptRuns is how many ended, unnamed runs keep their logs at the least.
	keptRuns = 50
)

// Errors that callers tell apart.
var (
	ErrRunning  = errors.New("is already running")
	ErrNotFound = errors.New("there is no sandbox called")
)

// Registry is one user's sandboxes.
type Registry struct{ dir string }

// Open touches nothing on disk.
func Open(dirs state.Dirs) Registry { return Registry{filepath.Join(dirs.State, "v1", "sandboxes")} }

// NewName returns a name for a run.
func NewName() string { return fmt.Sprintf("%s%08x", generated, rand.Uint32()) }

// CheckName refuses a name that could not be a file name or a shell word.
func CheckName(name string) error {
	if !text.IsName(name) {
		return fmt.Errorf("%q is not a sandbox name\n%s", name, text.NameRule)
	}
	return nil
}

// Entry is one sandbox's directory.
type Entry struct{ Name, Dir string }

// Find returns a sandbox that exists, whether it runs or not.
func (r Registry) Find(name string) (Entry, error) {
	if err := CheckName(name); err != nil {
		return Entry{}, err
	}
	entry := Entry{name, filepath.Join(r.dir, name)}
	_, err := os.Stat(filepath.Join(entry.Dir, lockName))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w %s\npaddock ls --all lists those that there are", ErrNotFound, name)
	}
	return entry, err
}

// List returns every sandbox, by name.
func (r Registry) List() ([]Entry, error) {
	found, err := os.ReadDir(r.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the sandboxes: %w\ncheck that directory's owner and mode", err)
	}
	var entries []Entry
	for _, dir := range found {
		if dir.IsDir() && CheckName(dir.Name()) == nil {
			entries = append(entries, Entry{dir.Name(), filepath.Join(r.dir, dir.Name())})
		}
	}
	return entries, nil
}

// Running reports whether a supervisor holds the sandbox.
func (e Entry) Running() bool { return Held(filepath.Join(e.Dir, lockName)) }

// Held reports whether some process holds an exclusive lock on a file.
func Held(path string) bool {
	lock, err := os.Open(path)
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(hostpath.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Claim is the ownership of a sandbox's directory.
type Claim struct {
	Entry
	lock *os.File
}

// Claim takes a name, making its directory if need be.
func (r Registry) Claim(name string) (*Claim, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	entry := Entry{name, filepath.Join(r.dir, name)}
	for {
		lock, err := entry.tryLock()
		switch {
		case lock != nil:
			return &Claim{entry, lock}, nil
		case err != nil:
			return nil, fmt.Errorf("cannot record the sandbox: %w\nmake room, or set XDG_STATE_HOME to a directory that you can write", err)
		case entry.Running():
			return nil, fmt.Errorf("the sandbox %s %w\nchoose another name", name, ErrRunning)
		}
		// Someone was only looking, or has just removed the directory.
		time.Sleep(time.Millisecond)
	}
}

// tryLock returns neither a file nor an error when it is worth another try.
func (e Entry) tryLock() (*os.File, error) {
	if err := os.MkdirAll(e.Dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(e.Dir, lockName)
	lock, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = hostpath.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		held, _ := lock.Stat()
		if named, err := os.Stat(path); err == nil && os.SameFile(held, named) {
			return lock, nil
		}
	}
	_ = lock.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = nil
	}
	return nil, err
}

// Release gives the name up.
func (c *Claim) Release() { _ = c.lock.Close() }

// Remove deletes the directory, and gives the name up.
func (c *Claim) Remove() error {
	defer c.Release()
	// Renamed first, so that the next claim starts from nothing.
	doomed := filepath.Join(filepath.Dir(c.Dir), fmt.Sprintf("%s%016x", removed, rand.Uint64()))
	if err := os.Rename(c.Dir, doomed); err != nil {
		return err
	}
	return os.RemoveAll(doomed)
}

// kept reports whether a sandbox holds more than a log.
func (e Entry) kept() bool {
	record, err := e.Record()
	work, workErr := os.ReadDir(e.WorkDir())
	unsure := func(err error) bool { return err != nil && !errors.Is(err, fs.ErrNotExist) }
	return record.Lasting || len(work) > 0 || unsure(err) || unsure(workErr)
}

func (c *Claim) removeUnlessKept() error {
	if c.kept() {
		c.Release()
		return nil
	}
	return c.Remove()
}

// Sweep finishes the removals that were cut short.
func (r Registry) Sweep() {
	doomed, _ := os.ReadDir(r.dir)
	for _, dir := range doomed {
		if strings.HasPrefix(dir.Name(), removed) {
			_ = os.RemoveAll(filepath.Join(r.dir, dir.Name())) // the next sweep tries again
		}
	}
}

func isGenerated(name, prefix string, digits int) bool {
	suffix, ok := strings.CutPrefix(name, prefix)
	return ok && len(suffix) == digits && strings.Trim(suffix, "0123456789abcdef") == ""
}

// TrimSometimes is Trim for the end of a run, so that few runs pay for it.
func (r Registry) TrimSometimes() {
	if rand.N(keptRuns/2) == 0 {
		r.Trim()
	}
}

// Trim removes the oldest ended runs that the user did not name. It lets them
// pile up to twice the number kept.
func (r Registry) Trim() {
	entries, _ := r.List()
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return !isGenerated(e.Name, generated, 8) && !isGenerated(e.Name, piSession, 12)
	})
	if len(entries) <= 2*keptRuns {
		return
	}
	entries = slices.DeleteFunc(entries, Entry.kept)
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := os.Stat(entry.Dir); err == nil {
			changed[entry.Name] = info.ModTime()
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return changed[b.Name].Compare(changed[a.Name]) })
	for _, entry := range entries[min(keptRuns, len(entries)):] {
		if lock, _ := entry.tryLock(); lock != nil {
			_ = (&Claim{entry, lock}).removeUnlessKept() // a later start tries again
		}
	}
}
