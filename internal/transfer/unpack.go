package transfer

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"
)

// ErrCut reports a stream that ended early.
var ErrCut = errors.New("the copy was cut short")

// Unpack puts a packed tree in a place, merging directories. It first receives all
// of it, so that a cut stream changes nothing. Nor does a file in the way, unless
// replace is set.
func Unpack(in io.Reader, to Place, replace bool) error {
	name := fmt.Sprintf(".paddock-cp-%016x", rand.Uint64())
	if err := to.Dir.Mkdir(name, 0o700); err != nil {
		return failure("write", to, err)
	}
	defer to.Dir.RemoveAll(name) //nolint:errcheck // it is ours, and normally empty
	stage, err := enter(Place{to.Dir, name})
	if err != nil {
		return failure("write", to, err)
	}
	defer stage.Close()
	if err := receive(tar.NewReader(in), stage); err != nil {
		return failure("write", to, err)
	}
	m := merger{replace: replace}
	if err := m.merge(Place{stage, top}, to); err != nil {
		return err
	}
	if count := len(m.inTheWay); count > 0 {
		const most = 10
		return fmt.Errorf("nothing was copied, because it would replace %d of what is there:\n%s\nreplace files with --force, or copy to another name",
			count, strings.Join(m.inTheWay[:min(count, most)], "\n"))
	}
	m.moving = true
	return m.merge(Place{stage, top}, to)
}

func receive(in *tar.Reader, stage *os.Root) error {
	// An entry may lie only in a directory that the stream itself has made.
	dirs := map[string]bool{".": true}
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return ErrCut
		}
		if err != nil || header.Name == end {
			return err
		}
		name, mode := header.Name, fs.FileMode(header.Mode).Perm()
		if first, _, _ := strings.Cut(name, "/"); first != top || path.Clean(name) != name || !dirs[path.Dir(name)] {
			return fmt.Errorf("the stream names %q, which lies outside it", name)
		}
		switch header.Typeflag {
		case tar.TypeDir:
			dirs[name] = true
			err = stage.Mkdir(name, mode|0o700)
		case tar.TypeSymlink:
			err = stage.Symlink(header.Linkname, name)
		case tar.TypeReg:
			err = receiveFile(in, stage, header)
		default:
			err = fmt.Errorf("the stream holds %q, which is neither a file nor a directory", name)
		}
		if err != nil {
			return err
		}
	}
}

func receiveFile(in io.Reader, stage *os.Root, header *tar.Header) error {
	file, err := stage.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(header.Mode).Perm())
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, in); errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrCut
	}
	return errors.Join(err, file.Close(), stage.Chtimes(header.Name, header.ModTime, header.ModTime))
}

// merger walks twice: to find what is in the way, and then moving.
type merger struct {
	replace, moving bool
	inTheWay        []string
}

func (m *merger) merge(from, to Place) error {
	ours, err := from.Dir.Lstat(from.Name)
	if err != nil {
		return failure("write", to, err)
	}
	theirs, err := to.Dir.Lstat(to.Name)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return failure("write", to, err)
	case err == nil && ours.IsDir() && theirs.IsDir():
		return m.mergeDirs(from, to)
	case err == nil && (!m.replace || ours.IsDir() || theirs.IsDir()):
		m.inTheWay = append(m.inTheWay, to.String())
		if m.moving {
			return failure("write", to, errChanged)
		}
	case m.moving:
		if err := move(from, to); err != nil {
			return failure("write", to, err)
		}
	}
	return nil
}

func (m *merger) mergeDirs(from, to Place) error {
	ours, err := enter(from)
	if err != nil {
		return failure("write", to, err)
	}
	defer ours.Close()
	theirs, err := enter(to)
	if err != nil {
		return failure("write", to, err)
	}
	defer theirs.Close()
	names, err := list(ours)
	for _, name := range names {
		if err == nil {
			err = m.merge(Place{ours, name}, Place{theirs, name})
		}
	}
	return err
}
