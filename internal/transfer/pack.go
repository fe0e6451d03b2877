// Package transfer moves files between the host and a sandbox. Each side opens only
// its own paths, and what crosses is a tar stream that neither trusts.
package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock/paddock/internal/text"
)

// A stream holds one tree called top, and then an entry called end. Tar alone
// would let a stream that was cut between two files pass for a whole one.
const top, end = "top", "end"

// Place is a name in a directory that is already open.
type Place struct {
	Dir  *os.Root
	Name string
}

func (p Place) String() string { return text.Escape(filepath.Join(p.Dir.Name(), p.Name)) }

// Pack writes a file or a tree. It follows no symbolic link, and tells skipped of
// each socket, pipe or device.
func Pack(out io.Writer, from Place, skipped func(string)) error {
	p := packer{tar.NewWriter(out), skipped}
	if err := p.add(from, top); err != nil {
		return err
	}
	return errors.Join(p.out.WriteHeader(&tar.Header{Name: end}), p.out.Close())
}

type packer struct {
	out     *tar.Writer
	skipped func(string)
}

func (p packer) add(from Place, name string) error {
	info, err := from.Dir.Lstat(from.Name)
	if err != nil {
		return failure("read", from, err)
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatGNU}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = from.Dir.Readlink(from.Name); err != nil {
			return failure("read", from, err)
		}
		return p.out.WriteHeader(header)
	case info.IsDir():
		return p.addDir(from, header)
	case info.Mode().IsRegular():
		return p.addFile(from, info, header)
	case name == top:
		return failure("copy", from, errors.New("it is neither a file nor a directory"))
	}
	p.skipped("left out " + from.String() + ", which is neither a file nor a directory")
	return nil
}

var errChanged = errors.New("it changed while it was being copied")

func (p packer) addFile(from Place, seen fs.FileInfo, header *tar.Header) error {
	file, err := from.Dir.OpenFile(from.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return failure("read", from, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !os.SameFile(seen, info) {
		return failure("read", from, errChanged)
	}
	header.Size = info.Size()
	if err := p.out.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(p.out, file, header.Size); errors.Is(err, io.EOF) {
		return failure("read", from, errChanged)
	}
	return err
}

func (p packer) addDir(from Place, header *tar.Header) error {
	dir, err := enter(from)
	if err != nil {
		return failure("read", from, err)
	}
	defer dir.Close()
	names, err := list(dir)
	if err != nil {
		return failure("read", from, err)
	}
	header.Typeflag = tar.TypeDir
	err = p.out.WriteHeader(header)
	for _, name := range names {
		if err == nil {
			err = p.add(Place{dir, name}, header.Name+"/"+name)
		}
	}
	return err
}

// enter opens a directory, and fails if its name is, or becomes, a link.
func enter(p Place) (*os.Root, error) {
	seen, err := p.Dir.Lstat(p.Name)
	if err != nil {
		return nil, err
	}
	dir, err := p.Dir.OpenRoot(p.Name)
	if err != nil {
		return nil, err
	}
	if opened, err := dir.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return nil, errors.Join(errChanged, dir.Close())
	}
	return dir, nil
}

func list(dir *os.Root) ([]string, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

func failure(verb string, what fmt.Stringer, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("cannot %s %s: %w", verb, what, err)
}
