package guard

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
)

const (
	maxLinks   = 40 // the kernel's own limit
	maxListing = 4096
	maxContent = 1 << 20
)

// node is what a path held at one moment. The zero value is nothing.
type node struct {
	format, links uint32
	dev, ino      uint64
	changed, size int64
}

func nodeOf(st *unix.Stat_t) node {
	//nolint:unconvert // The field types differ between systems.
	return node{uint32(st.Mode) & unix.S_IFMT, uint32(st.Nlink), uint64(st.Dev), st.Ino, st.Ctim.Nano(), st.Size}
}

func (n node) exists() bool    { return n.format != 0 }
func (n node) isDir() bool     { return n.format == unix.S_IFDIR }
func (n node) isLink() bool    { return n.format == unix.S_IFLNK }
func (n node) isRegular() bool { return n.format == unix.S_IFREG }

func (n node) sameFile(other node) bool {
	return n.format == other.format && n.dev == other.dev && n.ino == other.ino
}

// stamp differs after any change to the file.
func (n node) stamp() string {
	return strconv.FormatUint(n.ino, 36) + "." + strconv.FormatInt(n.changed, 36) + "." + strconv.FormatInt(n.size, 36)
}

// lstat gives no error for a path that is merely missing.
func lstat(path string) (node, error) {
	var st unix.Stat_t
	for {
		switch err := unix.Lstat(path, &st); {
		case err == nil:
			return nodeOf(&st), nil
		case hostpath.Missing(err):
			return node{}, nil
		case !errors.Is(err, unix.EINTR):
			return node{}, err
		}
	}
}

// digest identifies the content of a small file or a link, and is "" otherwise.
func digest(path string, n node) string {
	if n.isLink() {
		if target, err := os.Readlink(path); err == nil {
			return "link " + target
		}
	} else if n.isRegular() {
		if data, err := gitrepo.ReadFile(path, maxContent); err == nil {
			sum := sha256.Sum256(data)
			return "file " + string(sum[:])
		}
	}
	return ""
}

// look returns what a real path holds. Each is examined once in a pass.
func (p *pass) look(path string) node {
	n, ok := p.nodes[path]
	if ok {
		return n
	}
	n, err := lstat(path)
	if errors.Is(err, unix.EACCES) && p.reopen(parent(path)) {
		n, err = lstat(path)
	}
	// What stays closed to this user is closed to the sandbox too.
	if err != nil && !errors.Is(err, unix.EACCES) && p.writable(path) {
		p.fail(failure("examine", path, err, "repair or remove it, then run again"))
	}
	p.nodes[path] = n
	return n
}

// reopen undoes a chmod that would keep the guard, but not a sandbox, out of a directory.
func (p *pass) reopen(dir string) bool {
	if !p.writable(dir) || grantPath(dir, 0o500) != nil {
		return false
	}
	p.sayOnce("%s could not be read, so its owner was given access again\nthere is nothing to do: guarded paths in it have to stay visible to paddock", p.show(dir))
	return true
}

// step is one real path on the way to another.
type step struct {
	path string
	node node
}

// resolve follows path as the kernel would, and returns every component on the
// way. The last is where it leads. Missing directories are walked as if empty.
func (p *pass) resolve(path string) []step {
	steps := make([]step, 0, strings.Count(path, "/"))
	at := step{"/", node{format: unix.S_IFDIR}}
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			if at.path != "/" {
				at = step{parent(at.path), p.look(parent(at.path))}
			}
			continue
		}
		next := step{path: gitrepo.Join(at.path, name)}
		if at.node.isDir() {
			next.node = p.look(next.path)
		}
		steps = append(steps, next)
		if !next.node.isLink() {
			at = next
			continue
		}
		target, err := p.readlink(next.path)
		if links++; err != nil || links > maxLinks {
			p.again = p.again || err != nil
			return steps
		}
		if path = target + "/" + path; path[0] == '/' {
			at = step{"/", node{format: unix.S_IFDIR}}
		}
	}
	if len(steps) == 0 || steps[len(steps)-1].path != at.path {
		steps = append(steps, at)
	}
	return steps
}

// end returns where path leads.
func (p *pass) end(path string) step {
	steps := p.resolve(path)
	return steps[len(steps)-1]
}

// openDir opens a real directory for listing.
func (p *pass) openDir(dir string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Open(dir, flags, 0)
	if errors.Is(err, unix.EACCES) && p.reopen(dir) {
		fd, err = unix.Open(dir, flags, 0)
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), dir), nil
}

// list returns the entries of a real directory that is expected to be small.
func (p *pass) list(dir string) []fs.DirEntry {
	file, err := p.openDir(dir)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = file.ReadDir(maxListing)
		_ = file.Close()
	}
	if len(entries) == maxListing {
		err = errors.New("it holds too many entries")
	}
	if err != nil && !errors.Is(err, io.EOF) && !hostpath.Missing(err) && p.writable(dir) {
		p.fail(failure("list", dir, err, "repair or empty it, then run again"))
	}
	return entries
}
