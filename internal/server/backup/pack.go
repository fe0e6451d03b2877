package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/datadir"
)

const (
	mostDepth = 200
	// mostHoles is how much of a file may be stored as zeros.
	mostHoles = 1 << 20
)

// packer reads trees that sandboxes may be changing. It opens one name at a time, from the directory that
// it holds, and follows no link. Nothing that a sandbox makes fails a backup, or counts for more than its space.
type packer struct {
	ctx  context.Context
	out  *tar.Writer
	warn func(string)
	// linked has the first name of each file that has several.
	linked map[inode]string
}

// inode holds the time of its last change, since a number may be used again during the walk.
type inode struct {
	device, number uint64
	changed        unix.Timespec
}

// addTop adds a file or a tree, if it is there. Only the operator can have made this one a link.
func (p *packer) addTop(path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return p.addOpen(file, filepath.Base(path))
}

func (p *packer) addOpen(file *os.File, name string) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(stat.Mode & 0o777), ModTime: time.Unix(stat.Mtim.Unix()), Format: tar.FormatPAX}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
		if err := p.out.WriteHeader(header); err != nil {
			return err
		}
		return p.addEntries(file, name)
	case unix.S_IFREG:
		return p.addFile(file, header, &stat)
	}
	return nil
}

func (p *packer) addEntries(dir *os.File, path string) error {
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return p.leaveOut(path, err)
	} else if len(names) > 0 && strings.Count(path, "/") >= mostDepth {
		p.warn(fmt.Sprintf("left out what is in %.200q: it is more than %d directories deep", path, mostDepth))
		return nil
	}
	slices.Sort(names)
	for _, name := range names {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		if err := p.addEntry(int(dir.Fd()), name, path+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) addEntry(dir int, name, path string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return p.leaveOut(path, err)
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target := make([]byte, 4096)
		n, err := unix.Readlinkat(dir, name, target)
		if err != nil {
			return p.leaveOut(path, err)
		}
		return p.out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: string(target[:n]), Mode: 0o777, Format: tar.FormatPAX})
	case unix.S_IFDIR, unix.S_IFREG:
		// It may be something else by now, so addOpen looks again.
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err != nil {
			return p.leaveOut(path, err)
		}
		file := os.NewFile(uintptr(fd), path)
		defer file.Close()
		return p.addOpen(file, path)
	}
	return nil // a socket or a FIFO holds nothing
}

// leaveOut goes on past what a sandbox can cause, and returns any other failure.
func (p *packer) leaveOut(path string, err error) error {
	errno, _ := errors.AsType[unix.Errno](err)
	switch {
	case errno == unix.ENOENT:
	case strings.HasPrefix(path, datadir.Sessions+"/") && slices.Contains([]unix.Errno{unix.EACCES, unix.ELOOP, unix.EINVAL, unix.ENXIO, unix.EAGAIN}, errno):
		p.warn(fmt.Sprintf("left out %.200q: %v", path, errno))
	default:
		return fmt.Errorf("%.200q: %w", path, err)
	}
	return nil
}

func (p *packer) addFile(file *os.File, header *tar.Header, stat *unix.Stat_t) error {
	if stat.Nlink > 1 {
		id := inode{uint64(stat.Dev), stat.Ino, stat.Ctim} //nolint:unconvert // the type differs between systems
		if first, seen := p.linked[id]; seen {
			header.Typeflag, header.Linkname = tar.TypeLink, first
			return p.out.WriteHeader(header)
		}
		p.linked[id] = header.Name
	}
	add := p.addPieces
	if stat.Size-stat.Blocks*512 <= mostHoles {
		add = func(file *os.File, header *tar.Header, size int64) error { return p.addPiece(file, header, 0, size) }
	}
	header.Typeflag = tar.TypeReg
	if err := add(file, header, stat.Size); err != nil {
		return err
	}
	after, err := file.Stat()
	if err == nil && (after.Size() != stat.Size || !after.ModTime().Equal(header.ModTime)) {
		p.warn(fmt.Sprintf("%.200q changed while it was read", header.Name))
	}
	return err
}

func (p *packer) addPieces(file *os.File, header *tar.Header, size int64) error {
	header.PAXRecords = map[string]string{sizeRecord: strconv.FormatInt(size, 10)}
	err := p.out.WriteHeader(header)
	for start, end := int64(0), int64(0); err == nil; {
		if start, err = file.Seek(end, unix.SEEK_DATA); err == nil {
			end, err = file.Seek(start, unix.SEEK_HOLE)
		}
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
			return nil
		} else if err == nil {
			header.PAXRecords = map[string]string{offsetRecord: strconv.FormatInt(start, 10)}
			err = p.addPiece(file, header, start, min(end, size)-start)
		}
	}
	return err
}

// addPiece puts zeros for what has been cut off meanwhile.
func (p *packer) addPiece(file *os.File, header *tar.Header, start, length int64) error {
	header.Size = length
	if err := p.out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(p.out, interrupt.Reader(p.ctx, io.MultiReader(io.NewSectionReader(file, start, length), zeros{})), length)
	return err
}

type zeros struct{}

func (zeros) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}
