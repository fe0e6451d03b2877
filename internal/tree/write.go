package tree

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// settling is how old a change must be before its stamp is trusted. File systems keep coarse
// times, so a second change soon after the first may leave the stamp as it was.
const settling = 2 * time.Second

// Scan describes a directory.
func Scan(ctx context.Context, root *os.Root, options Options) (*Manifest, error) {
	return (&walker{ctx: ctx}).run(root, nil, options)
}

// Write writes the stream that turns a directory which base describes into this one. It returns what the
// receiver then has, and whether that differs from base. After an error the stream has no end, so Apply fails too.
func Write(ctx context.Context, out io.Writer, root *os.Root, base *Manifest, options Options) (now *Manifest, changed bool, err error) {
	w := &walker{ctx: ctx, out: newEncoder(out, streamMagic)}
	if now, err = w.run(root, base, options); err == nil {
		err = w.out.finish()
	}
	if err != nil {
		return nil, false, err
	}
	return now, w.changed, nil
}

type walker struct {
	ctx context.Context
	meter
	// out is nil in a scan.
	out     *encoder
	changed bool
	// way has the directories that the walk is in, of which the stream has entered the first entered.
	way     []string
	entered int
	// linked has the first name of each file that has several.
	linked  map[inode]firstName
	settled int64
	buffer  []byte
}

// inode holds what tells two files apart if a number is used again during the walk.
type inode struct {
	device, number uint64
	size, modified int64
}

type firstName struct {
	path string
	// sent means that the receiver has a new file there, which its other names do not yet share.
	sent bool
}

func (w *walker) run(root *os.Root, base *Manifest, options Options) (*Manifest, error) {
	top, err := openTop(root)
	if err != nil {
		return nil, err
	}
	defer top.close()
	w.options, w.linked, w.settled = options, map[inode]firstName{}, time.Now().Add(-settling).UnixNano()
	m := &Manifest{top: entry{kind: directory}}
	if err := w.list(top, "", &m.top, base.root(), options.Known.root()); err != nil {
		return nil, err
	}
	m.Entries, m.Bytes = w.entries, w.bytes
	return m, nil
}

// enter brings the stream to where the walk is, so that a directory in which nothing has changed costs nothing.
func (w *walker) enter() {
	w.changed = true
	for ; w.entered < len(w.way); w.entered++ {
		w.out.kind(directory)
		w.out.text(w.way[w.entered])
	}
}

func (w *walker) step(k kind, name string) {
	w.enter()
	w.out.kind(k)
	w.out.text(name)
}

// list fills in a directory's entries. base and known are its counterparts, or nil.
func (w *walker) list(dir *opened, path string, into, base, known *entry) error {
	var names []string
	err := dir.each(func(name string) error {
		if w.options.skips(join(path, name)) {
			return nil
		}
		names = append(names, name)
		return w.addEntry(len(name))
	})
	if err != nil {
		return err
	}
	slices.Sort(names)
	// Removals come first, since they make room.
	if base != nil {
		for _, old := range base.entries {
			if _, kept := slices.BinarySearch(names, old.name); !kept && !w.options.skips(join(path, old.name)) {
				w.step(stepRemove, old.name)
			}
		}
	}
	for _, name := range names {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		one, old := &entry{name: name}, base.find(name)
		if err := w.visit(dir, join(path, name), one, old, known.find(name)); err != nil {
			return err
		}
		if one.kind != 0 {
			into.entries = append(into.entries, one)
		} else if w.entries--; old != nil {
			w.step(stepRemove, name)
		}
		if w.out != nil && w.out.err != nil {
			return w.out.err
		}
	}
	return nil
}

// visit leaves the entry without a kind if it is not carried.
func (w *walker) visit(dir *opened, path string, one, base, known *entry) error {
	if len(w.way) >= mostDepth || len(path) > mostPath || len(one.name) > mostName {
		w.leaveOut(path, "its path is too long")
		return nil
	}
	seen, err := dir.lstat(one.name)
	if err != nil {
		return w.excuse(path, err)
	}
	switch typeOf(seen) {
	case unix.S_IFDIR:
		return w.directory(dir, path, seen, one, base, known)
	case unix.S_IFREG:
		return w.regular(dir, path, seen, one, base, known)
	case unix.S_IFLNK:
		text := w.scratch()[:mostPath]
		n, err := unix.Readlinkat(dir.fd, one.name, text)
		if errors.Is(err, unix.EINVAL) {
			return nil // it has just been replaced
		} else if err != nil {
			return w.excuse(path, err)
		}
		return w.link(one, base, symlink, string(text[:n]), false)
	}
	return nil
}

func (w *walker) leaveOut(path, why string) {
	if w.options.LeftOut != nil {
		w.options.LeftOut(path, why)
	}
}

// excuse goes on past what the directory's user can cause.
func (w *walker) excuse(path string, err error) error {
	switch {
	case errors.Is(err, unix.ENOENT):
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EAGAIN):
		w.leaveOut(path, "it cannot be read")
	default:
		return failure(path, err)
	}
	return nil
}

func (w *walker) directory(parent *opened, path string, seen *unix.Stat_t, one, base, known *entry) error {
	dir, err := parent.open(one.name, seen, 0o500)
	if err != nil {
		return w.excuse(path, err)
	}
	defer dir.close()
	one.kind, one.attributes = directory, attributesOf(&dir.stat)
	w.way = append(w.way, one.name)
	if w.out != nil && (!base.is(directory) || base.attributes != one.attributes) {
		w.enter()
	}
	if err := w.list(dir, path, one, base, known); err != nil {
		return err
	}
	if w.way = w.way[:len(w.way)-1]; w.entered > len(w.way) {
		w.entered--
		w.out.kind(stepLeave)
		w.out.attributes(one.attributes)
	}
	return nil
}

func (w *walker) link(one, base *entry, k kind, target string, anew bool) error {
	one.kind, one.target = k, target
	if w.out != nil && (anew || !base.is(k) || base.target != target) {
		w.step(k, one.name)
		w.out.text(target)
	}
	return w.addText(len(target))
}

func (w *walker) regular(dir *opened, path string, seen *unix.Stat_t, one, base, known *entry) error {
	id := inode{uint64(seen.Dev), seen.Ino, seen.Size, seen.Mtim.Nano()} //nolint:unconvert // the type differs between systems
	if first, again := w.linked[id]; again && seen.Nlink > 1 {
		return w.link(one, base, hardLink, first.path, first.sent)
	}
	sent, err := w.file(dir, path, seen, one, base, known)
	if seen.Nlink > 1 && one.kind == regular {
		w.linked[id] = firstName{path, sent}
	}
	if err == nil && w.out != nil && !sent && one.kind == regular && base.attributes != one.attributes {
		w.step(stepAttributes, one.name)
		w.out.attributes(one.attributes)
	}
	return err
}

// file describes a file, and sends it unless the receiver has its content.
func (w *walker) file(dir *opened, path string, seen *unix.Stat_t, one, base, known *entry) (sent bool, err error) {
	needless := func(e *entry) bool {
		return w.out == nil || base.is(regular) && base.size == e.size && base.sum == e.sum
	}
	untouched := known.is(regular) && known.stamp == stamp{seen.Ino, seen.Ctim.Nano()} && known.stamp != stamp{} &&
		known.size == seen.Size && known.attributes == attributesOf(seen)
	if untouched && needless(known) {
		*one = *known
		return false, w.addBytes(one.data)
	}
	file, err := dir.open(one.name, seen, 0o400)
	if err != nil {
		return false, w.excuse(path, err)
	}
	defer file.close()
	one.kind, one.attributes, one.size = regular, attributesOf(&file.stat), file.stat.Size
	if changed := file.stat.Ctim.Nano(); changed < w.settled && !hasWriter(file.fd) {
		one.stamp = stamp{file.stat.Ino, changed}
	}
	if w.out == nil || !untouched && base.is(regular) && base.size == one.size {
		if err := w.read(file, one, nil); err != nil || needless(one) {
			return false, failure(path, err)
		}
		w.bytes -= one.data
	}
	w.step(regular, one.name)
	w.out.number(one.size)
	if err := w.read(file, one, w.out); err != nil {
		return false, failure(path, err)
	}
	w.out.number(0)
	w.out.attributes(one.attributes)
	return true, nil
}
