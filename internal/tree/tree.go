// Package tree makes one directory equal to another. The receiver Scans its own, the sender Writes
// what differs from that Manifest as a stream, and the receiver Applies the stream.
//
// Directories, manifests and streams are all untrusted, and a directory may change while it is read.
// Each name is opened from the directory that holds it, and no symbolic link is followed.
//
// Contents, holes, hard and symbolic links, permissions and times of modification are carried. Owners,
// set-ID bits and extended attributes are not, nor are sockets, pipes and devices, which hold nothing.
package tree

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strings"
)

const (
	// DefaultEntries is the bound for Options that set none.
	DefaultEntries = 1_000_000

	mostDepth = 200
	mostName  = 255
	mostPath  = 4095
	// textPerEntry bounds the memory that names and targets take, on average.
	textPerEntry = 256
)

var (
	// ErrTooLarge is returned for a tree, a manifest or a stream that exceeds a bound.
	ErrTooLarge = errors.New("the files exceed a limit")
	// ErrCut is returned for a manifest or a stream that ends early.
	ErrCut = errors.New("the copy was cut short")
	// ErrMalformed is returned for a manifest or a stream that this package cannot have written.
	ErrMalformed = errors.New("the copy is malformed")
	// ErrLater is returned for a manifest or a stream whose format has a higher number.
	ErrLater = errors.New("the copy is in the format of a later release")
)

// Options bound and narrow a call. Paths are relative to the top, and separated by slashes.
type Options struct {
	// MostEntries bounds the files, links and directories. Zero means DefaultEntries.
	MostEntries int
	// MostBytes bounds the data, without its holes, of a whole tree or of one stream. Zero means no bound.
	MostBytes int64
	// Skip names what is neither read nor written, nor removed unless its directory is. Both sides must agree.
	Skip func(path string) bool
	// LeftOut is told of what holds data and cannot be carried: it lies too deep, or cannot be read.
	LeftOut func(path, why string)
	// Known is an earlier result of Scan or Write for this very directory. Files that have not been
	// touched since are not read again. Never pass a manifest that came from the other side.
	Known *Manifest
}

func (o Options) skips(path string) bool { return o.Skip != nil && o.Skip(path) }

// Manifest describes a directory. It never changes. A nil one describes an empty directory.
type Manifest struct {
	top entry
	// Entries counts the files, links and directories, and Bytes the files' data without its holes.
	Entries int
	Bytes   int64
}

type kind byte

const (
	directory kind = 'd'
	regular   kind = 'f'
	symlink   kind = 's'
	// hardLink is each name of a file but the first, in the order of the walk.
	hardLink kind = 'h'
)

type entry struct {
	name string
	kind kind
	attributes
	// size is a file's length, and data how much of it is not holes.
	size, data int64
	sum        [sha256.Size]byte
	stamp      stamp
	// target is a symbolic link's text, or the path of a hard link's first name.
	target string
	// entries are in order of name.
	entries []*entry
}

type attributes struct {
	mode     uint32
	modified int64
}

// stamp changes whenever a file does, and no program can set it. The zero stamp matches nothing.
type stamp struct {
	inode   uint64
	changed int64
}

func (m *Manifest) root() *entry {
	if m == nil {
		return nil
	}
	return &m.top
}

// meter holds a call to its bounds.
type meter struct {
	options     Options
	entries     int
	text, bytes int64
}

func (m *meter) mostEntries() int { return cmp.Or(m.options.MostEntries, DefaultEntries) }

func (m *meter) addEntry(text int) error {
	if m.entries++; m.entries > m.mostEntries() {
		return fmt.Errorf("%w: there are more than %d", ErrTooLarge, m.mostEntries())
	}
	return m.addText(text)
}

func (m *meter) addText(n int) error {
	if m.text += int64(n); m.text/textPerEntry > int64(m.mostEntries())+mostPath/textPerEntry {
		return fmt.Errorf("%w: their names are too long", ErrTooLarge)
	}
	return nil
}

func (m *meter) addBytes(n int64) error {
	if most := cmp.Or(m.options.MostBytes, math.MaxInt64); n > most-m.bytes {
		return fmt.Errorf("%w: they hold more than %d bytes", ErrTooLarge, most)
	}
	m.bytes += n
	return nil
}

func validName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// failure quotes the path, which a sandbox has chosen.
func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200q: %w", path, err)
}
