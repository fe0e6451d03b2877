package view

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostfile"
)

// scan looks for what other users may not read. Every file's mode is read each
// time, because a chmod leaves no mark on its directory. Reading directories
// costs more than that, so their listings are kept while their change times hold.
type scan struct {
	// old and kept map a directory's stamp to its names, each followed by "/".
	old, kept map[string]string
	changed   bool
	// settled is the change time from which a listing is too new to keep: another
	// change within one tick of the file system's clock would leave the same stamp.
	settled int64
	found   []string
}

// notWorldReadable lists what other users may not read beneath root, without
// what lies in a directory that it lists. What it cannot examine is listed too.
// No sandbox may be able to write the cache file.
func notWorldReadable(root, cache string, now time.Time) []string {
	s := scan{old: loadListings(cache), settled: now.Add(-2 * time.Second).UnixNano()}
	s.kept = make(map[string]string, len(s.old))
	var stat unix.Stat_t
	fd, err := unix.Open(root, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return []string{root}
	}
	defer func() { _ = unix.Close(fd) }()
	if unix.Fstat(fd, &stat) != nil {
		return []string{root}
	}
	s.walk(fd, root, "", &stat)
	if s.changed {
		saveListings(cache, s.kept)
	}
	slices.Sort(s.found)
	return s.found
}

// walk examines the directory root/dir, where dir is empty or ends in "/".
func (s *scan) walk(fd int, root, dir string, stat *unix.Stat_t) {
	names, err := s.list(root+"/"+dir, stat)
	if err != nil {
		s.found = append(s.found, filepath.Join(root, dir))
	}
	for names != "" {
		var name string
		name, names, _ = strings.Cut(names, "/")
		var child unix.Stat_t
		err := unix.Fstatat(fd, dir+name, &child, unix.AT_SYMLINK_NOFOLLOW)
		isDir := child.Mode&unix.S_IFMT == unix.S_IFDIR
		switch {
		case errors.Is(err, unix.ENOENT):
		case err != nil || child.Mode&unix.S_IROTH == 0 || isDir && child.Mode&unix.S_IXOTH == 0:
			s.found = append(s.found, root+"/"+dir+name)
		case isDir:
			s.walk(fd, root, dir+name+"/", &child)
		}
	}
}

// list returns the names in a directory, apart from those of links.
func (s *scan) list(path string, stat *unix.Stat_t) (string, error) {
	changed := stat.Ctim.Nano()
	stamp := path + strconv.FormatUint(stat.Ino, 36) + "." + strconv.FormatInt(changed, 36)
	if names, ok := s.old[stamp]; ok {
		s.kept[stamp] = names
		return names, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	var names strings.Builder
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			names.WriteString(entry.Name() + "/")
		}
	}
	if changed < s.settled {
		s.kept[stamp], s.changed = names.String(), true
	}
	return names.String(), nil
}

// loadListings reads pairs of fields. Each field ends in a NUL, so a file that
// was cut short yields no partial listing.
func loadListings(cache string) map[string]string {
	data, _ := os.ReadFile(cache) // without it, every directory is read
	fields := strings.Split(string(data), "\x00")
	listings := make(map[string]string, len(fields)/2)
	for ; len(fields) > 2; fields = fields[2:] {
		listings[fields[0]] = fields[1]
	}
	return listings
}

// saveListings replaces the cache in one step. Failing to only costs time.
func saveListings(cache string, listings map[string]string) {
	var data []byte
	for stamp, names := range listings {
		data = append(data, stamp+"\x00"+names+"\x00"...)
	}
	_ = hostfile.Replace(cache, data)
}
