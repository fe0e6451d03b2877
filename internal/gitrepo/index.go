package gitrepo

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
)

const (
	maxIndexSize = 1 << 30
	maxIndexName = 16 << 10
)

var errBadIndex = errors.New("not a valid git index")

// IndexEntry is one tracked path. Its slices are valid only during a visit.
type IndexEntry struct {
	// Name is relative to the top of the work tree.
	Name []byte
	// ID names the staged object.
	ID   []byte
	Mode uint32
}

// Gitlink reports whether the entry is a nested repository.
func (e IndexEntry) Gitlink() bool { return e.Mode&0o170000 == 0o160000 }

// Holds reports whether content is what the entry has staged.
func (e IndexEntry) Holds(content []byte) bool {
	hash := sha1.New()
	if len(e.ID) == sha256.Size {
		hash = sha256.New()
	}
	hash.Write(fmt.Appendf(nil, "blob %d\x00", len(content)))
	hash.Write(content)
	return bytes.Equal(hash.Sum(nil), e.ID)
}

// ScanIndex visits the tracked paths in byte order, until visit returns false.
// A repository without an index tracks nothing.
func (r *Repo) ScanIndex(visit func(IndexEntry) bool) error {
	index, err := r.OpenIndex()
	if err != nil {
		return err
	}
	defer index.Close()
	return index.Scan(visit)
}

// Index is an open index. Git saves by rename, so it stays as it was when opened.
type Index struct {
	repo *Repo
	// file is nil if there was no index.
	file *os.File
	size int64
}

// OpenIndex reads nothing yet. The caller closes the result.
func (r *Repo) OpenIndex() (*Index, error) {
	path := r.GitDir + "/index"
	if _, err := os.Lstat(path); hostpath.Missing(err) {
		return &Index{repo: r}, nil
	}
	file, size, err := openIndex(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Index{r, file, size}, nil
}

// Close releases the file.
func (x *Index) Close() { _ = x.file.Close() }

// Replaced reports whether the repository has another index by now.
func (x *Index) Replaced() bool {
	now, err := os.Stat(x.repo.GitDir + "/index")
	then, _ := x.file.Stat()
	return err == nil && !os.SameFile(then, now)
}

// Scan is ScanIndex for this version of the index.
func (x *Index) Scan(visit func(IndexEntry) bool) (err error) {
	if x.file == nil {
		return nil
	}
	idSize := sha1.Size
	entries, _ := ReadConfig(x.repo.CommonDir + "/config")
	if (&Config{Entries: entries}).Get("extensions.objectFormat") == "sha256" {
		idSize = sha256.Size
	}
	index := newIndexReader(io.NewSectionReader(x.file, 0, x.size), x.size, idSize)
	if hasSharedIndex(x.repo.GitDir) {
		err = scanSplit(index, x.repo.GitDir, visit)
	} else {
		err = index.scan(visit)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", x.file.Name(), err)
	}
	return nil
}

// Gitlinks returns the paths of the nested repositories that are staged.
func (r *Repo) Gitlinks() ([]string, error) {
	var names []string
	size := 0
	err := r.ScanIndex(func(entry IndexEntry) bool {
		if entry.Gitlink() {
			names = append(names, string(entry.Name))
			size += len(entry.Name) + 16
		}
		return size < maxConfigSize
	})
	if size >= maxConfigSize {
		err = errors.New("too many nested repositories are staged")
	}
	return names, err
}

// hasSharedIndex reports whether the index may be split. The index itself says
// so only after its last entry, which would rule out stopping early.
func hasSharedIndex(gitDir string) bool {
	dir, err := os.Open(gitDir + "/.")
	if err != nil {
		return true
	}
	defer func() { _ = dir.Close() }()
	const most = 1024
	names, _ := dir.Readdirnames(most)
	for _, name := range names {
		if strings.HasPrefix(name, "sharedindex.") {
			return true
		}
	}
	return len(names) == most
}

func openIndex(path string) (*os.File, int64, error) {
	fd, size, err := openRegular(path)
	if err != nil {
		return nil, 0, err
	}
	file := os.NewFile(uintptr(fd), path)
	if size > maxIndexSize {
		_ = file.Close()
		return nil, 0, errors.New("the index is too large")
	}
	return file, size, nil
}

func withIndex(path string, idSize int, use func(*indexReader) error) error {
	file, size, err := openIndex(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return use(newIndexReader(file, size, idSize))
}

type indexReader struct {
	in     *bufio.Reader
	idSize int
}

func newIndexReader(in io.Reader, size int64, idSize int) *indexReader {
	// The file ends with a checksum.
	return &indexReader{bufio.NewReaderSize(io.LimitReader(in, size-int64(idSize)), maxIndexName), idSize}
}

func (r *indexReader) scan(visit func(IndexEntry) bool) error {
	var header [12]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return errBadIndex
	}
	version := binary.BigEndian.Uint32(header[4:])
	if string(header[:4]) != "DIRC" || version < 2 || version > 4 {
		return errBadIndex
	}
	const modeAt, idAt, extended, lengthMask = 24, 40, 0x4000, 0xfff
	fixed := make([]byte, idAt+r.idSize+2)
	var name []byte
	for range binary.BigEndian.Uint32(header[8:]) {
		if _, err := io.ReadFull(r.in, fixed); err != nil {
			return errBadIndex
		}
		size, flags := len(fixed), binary.BigEndian.Uint16(fixed[len(fixed)-2:])
		if flags&extended != 0 {
			size += 2
			if _, err := r.in.Discard(2); err != nil {
				return errBadIndex
			}
		}
		shared := 0
		if version == 4 {
			if shared = len(name) - r.varint(); shared < 0 {
				return errBadIndex
			}
		}
		rest, err := r.in.ReadSlice(0)
		if err != nil {
			return errBadIndex
		}
		name = append(name[:shared], rest[:len(rest)-1]...)
		// Git goes by the stated length, so a name that ends elsewhere could hide entries.
		if len(name) > maxIndexName || int(flags&lengthMask) != min(len(name), lengthMask) {
			return errBadIndex
		}
		if version < 4 {
			if _, err := r.in.Discard(-(size + len(rest)) & 7); err != nil {
				return errBadIndex
			}
		}
		if !visit(IndexEntry{Name: name, ID: fixed[idAt : idAt+r.idSize], Mode: binary.BigEndian.Uint32(fixed[modeAt:])}) {
			break
		}
	}
	return nil
}

// varint reads how much of the previous name to drop. On bad input it returns
// more than any name holds.
func (r *indexReader) varint() int {
	for n := 0; n <= maxIndexName; n++ {
		c, err := r.in.ReadByte()
		if err != nil {
			break
		}
		if n = n<<7 | int(c&0x7f); c&0x80 == 0 {
			return n
		}
	}
	return maxIndexName + 1
}
