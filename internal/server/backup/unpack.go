package backup

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/datadir"
)

var errNoBackup = errors.New("it is not a backup of paddockd's")

// unpacker writes only into directories that it has made, so never through a link.
type unpacker struct {
	root *os.Root
	made map[string]bool
	// unfinished get their modes and times last, since those may forbid what is still to do.
	unfinished []*tar.Header
}

func unpack(in io.Reader, into string) (manifest Manifest, err error) {
	unzipped, err := gzip.NewReader(in)
	if err != nil {
		return manifest, errNoBackup
	}
	archive := tar.NewReader(unzipped)
	if header, err := archive.Next(); err != nil || header.Name != manifestName ||
		json.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(&manifest) != nil || manifest.Format < 1 {
		return manifest, errNoBackup
	} else if manifest.Format > format {
		return manifest, fmt.Errorf("it is in format %d, and this paddockd knows only up to %d\nupgrade paddockd", manifest.Format, format)
	}
	root, err := os.OpenRoot(into)
	if err != nil {
		return manifest, err
	}
	defer root.Close()
	u := &unpacker{root: root, made: map[string]bool{".": true}}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return manifest, err
		}
		header.Name = strings.TrimSuffix(header.Name, "/")
		if err := u.add(header, archive); err != nil {
			return manifest, fmt.Errorf("%.200q: %w", header.Name, err)
		}
	}
	// The checksum is at the very end.
	if _, err := io.Copy(io.Discard, unzipped); err != nil {
		return manifest, err
	}
	for _, header := range slices.Backward(u.unfinished) {
		if err := cmp.Or(root.Chtimes(header.Name, time.Time{}, header.ModTime), root.Chmod(header.Name, fs.FileMode(header.Mode).Perm())); err != nil {
			return manifest, err
		}
	}
	return manifest, nil
}

func (u *unpacker) inside(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return name == path.Clean(name) && u.made[path.Dir(name)] && (slices.Contains(contents, top) || name == datadir.MasterKey)
}

func (u *unpacker) add(header *tar.Header, data io.Reader) error {
	switch name := header.Name; {
	case !u.inside(name):
	case header.Typeflag == tar.TypeDir:
		u.made[name], u.unfinished = true, append(u.unfinished, header)
		return u.root.Mkdir(name, 0o700)
	case header.Typeflag == tar.TypeReg:
		return u.addFile(header, data)
	case header.Typeflag == tar.TypeSymlink && strings.HasPrefix(name, datadir.Sessions+"/"):
		return u.root.Symlink(header.Linkname, name)
	case header.Typeflag == tar.TypeLink && u.inside(header.Linkname):
		if first, err := u.root.Lstat(header.Linkname); err == nil && first.Mode().IsRegular() {
			return u.root.Link(header.Linkname, name)
		}
	}
	return errors.New("no backup holds such an entry")
}

func (u *unpacker) addFile(header *tar.Header, data io.Reader) error {
	size, sizeErr := strconv.ParseInt(cmp.Or(header.PAXRecords[sizeRecord], "0"), 10, 64)
	offset, offsetErr := strconv.ParseInt(cmp.Or(header.PAXRecords[offsetRecord], "0"), 10, 64)
	if err := cmp.Or(sizeErr, offsetErr); err != nil {
		return err
	}
	flags := os.O_WRONLY
	if last := len(u.unfinished) - 1; header.PAXRecords[offsetRecord] == "" || last < 0 || u.unfinished[last].Name != header.Name {
		flags, u.unfinished = flags|os.O_CREATE|os.O_EXCL, append(u.unfinished, header)
	}
	file, err := u.root.OpenFile(header.Name, flags, 0o600)
	if err != nil {
		return err
	}
	if size > 0 {
		err = file.Truncate(size)
	} else {
		_, err = io.Copy(io.NewOffsetWriter(file, offset), data)
	}
	return cmp.Or(err, file.Close())
}
