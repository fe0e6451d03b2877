package image

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock/paddock/internal/hostpath"
)

// Prune removes what interrupted pulls have left, and the disks that no name stands
// for any more. With all, it removes the named ones too. It keeps a disk that is open
// or that a sandbox has linked to, and returns the names, or IDs, of those removed.
// While an image is being fetched it does nothing.
func (c Cache) Prune(all bool) (removed []string, err error) {
	alone, err := hostpath.Lock(filepath.Join(c.dir, cacheLock), os.O_RDWR, syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer alone.Close()
	errs := []error{os.RemoveAll(filepath.Join(c.dir, workDir))}
	names := map[string][]string{}
	files, _ := os.ReadDir(filepath.Join(c.dir, namesDir))
	for _, file := range files {
		var entry named
		if readJSON(filepath.Join(c.dir, namesDir, file.Name()), &entry) {
			names[hexOf(entry.ID)] = append(names[hexOf(entry.ID)], entry.Name)
		}
	}
	disks, _ := os.ReadDir(filepath.Join(c.dir, disksDir))
	for _, disk := range disks {
		dir, known := filepath.Join(c.dir, disksDir, disk.Name()), names[disk.Name()]
		if len(known) > 0 && !all || inUse(filepath.Join(dir, diskName)) {
			continue
		}
		if err := os.RemoveAll(dir); err != nil {
			errs = append(errs, err)
			continue
		}
		for _, name := range known {
			errs = append(errs, os.RemoveAll(filepath.Join(c.dir, namesDir, fileName(name))))
		}
		if len(known) == 0 {
			known = []string{"sha256:" + disk.Name()}
		}
		removed = append(removed, known...)
	}
	return removed, errors.Join(errs...)
}

func inUse(path string) bool {
	disk, err := hostpath.Lock(path, os.O_RDONLY, syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer disk.Close()
	var stat syscall.Stat_t
	return syscall.Fstat(int(disk.Fd()), &stat) != nil || stat.Nlink > 1
}
