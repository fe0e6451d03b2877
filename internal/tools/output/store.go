// Package output bounds what commands print: in memory, for a model, and on disk.
package output

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/plan"
)

// Inside is where a sandbox sees its store, read-only.
const Inside = plan.RunDir + "/output"

const (
	maxFile  = 16 << 20
	maxTotal = 256 << 20
	maxFiles = 1000
)

// Dir is the store's place in a sandbox's own directory.
func Dir(sandbox string) string { return filepath.Join(sandbox, "output") }

func headName(id int64) string { return strconv.FormatInt(id, 10) + ".txt" }
func tailName(id int64) string { return strconv.FormatInt(id, 10) + ".tail.txt" }

// Store holds output in files, and evicts the oldest to stay within its size.
type Store struct {
	dir                string
	perFile, allowance int64
	writes             atomic.Uint64

	mu   sync.Mutex
	used int64
	// closed are the files that may be evicted, oldest first.
	closed []stored
}

type stored struct {
	name string
	size int64
}

// Open takes over what earlier starts have left in dir, which exists.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, perFile: maxFile, allowance: maxTotal}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			s.closed = append(s.closed, stored{entry.Name(), info.Size()})
			s.used += info.Size()
		}
	}
	id := func(f stored) int {
		number, _, _ := strings.Cut(f.name, ".")
		n, _ := strconv.Atoi(number) // a stray file goes first
		return n
	}
	slices.SortFunc(s.closed, func(a, b stored) int { return cmp.Compare(id(a), id(b)) })
	return s, err
}

// Writes counts the changes to its files.
func (s *Store) Writes() uint64 { return s.writes.Load() }

// reserve makes room for size more bytes, unless open files take it all.
func (s *Store) reserve(size int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.closed) > 0 && (s.used+size > s.allowance || len(s.closed) >= maxFiles) {
		_ = os.Remove(filepath.Join(s.dir, s.closed[0].name)) // the user may have removed it
		s.used -= s.closed[0].size
		s.closed = s.closed[1:]
	}
	if s.used+size > s.allowance {
		return false
	}
	s.used += size
	return true
}

// file keeps the start of what is written to it.
type file struct {
	store *Store
	stored
	// handle is nil if the file could not be made.
	handle *os.File
	// full is set once something was left out.
	full bool
}

func (s *Store) create(name string) *file {
	handle, err := os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &file{store: s, stored: stored{name: name}, handle: handle, full: err != nil}
}

func (f *file) write(p []byte) {
	if f.full {
		return
	}
	defer f.store.writes.Add(1)
	part := wholeRunes(p[:min(int64(len(p)), f.store.perFile-f.size)])
	if !f.store.reserve(int64(len(part))) {
		f.full = true
		return
	}
	n, _ := f.handle.Write(part) // a failure shows as a short count
	f.size += int64(n)
	f.full = n < len(p)
	if n < len(part) {
		f.store.reserve(int64(n - len(part)))
	}
}

func (f *file) close() {
	if f.handle == nil {
		return
	}
	f.full = f.handle.Close() != nil || f.full
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.store.closed = append(f.store.closed, f.stored)
}
