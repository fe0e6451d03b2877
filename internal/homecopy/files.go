package homecopy

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/hostpath"
)

// MaxSize bounds every file that is read. Claude Code's state can reach megabytes.
const MaxSize = 32 << 20

// errChanged says that another program wrote a file while its successor was being made.
var errChanged = errors.New("it keeps changing")

// readIn reads a regular file beneath root. A missing one is empty.
func readIn(root *os.Root, name string) ([]byte, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > MaxSize {
		return nil, errors.New("it is not a regular file of at most 32 MiB")
	}
	return io.ReadAll(io.LimitReader(file, MaxSize))
}

// readHost reads a resolved path. It returns nil only for a missing file.
func readHost(name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	data, err := hostpath.ReadFile(name, MaxSize)
	if hostpath.Missing(err) {
		return nil, nil
	}
	return data, err
}

// replace puts data at name in one step, if ready agrees at the last moment.
func replace(root *os.Root, name string, data []byte, mode fs.FileMode, ready func(*os.File) error) error {
	temporary := name + ".paddock-" + rand.Text()
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode)); err == nil && ready != nil {
		err = ready(file)
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary)
	}
	return err
}

// stillHolds is for files whose other writers know nothing of Paddock's lock.
func stillHolds(root *os.Root, name string, old []byte) error {
	if now, _ := readIn(root, name); !bytes.Equal(now, old) {
		return errChanged
	}
	return nil
}

// replaceOutside replaces a file that holds the only good copy of a token.
func replaceOutside(name string, old, data []byte) error {
	root, err := os.OpenRoot(path.Dir(name))
	if err != nil {
		return err
	}
	defer root.Close()
	name = path.Base(name)
	mode := fs.FileMode(0o600)
	if info, err := root.Lstat(name); err == nil {
		mode = info.Mode().Perm()
	}
	return replace(root, name, data, mode, func(file *os.File) error {
		if err := file.Sync(); err != nil {
			return err
		}
		return stillHolds(root, name, old)
	})
}

// clearWay makes real directories lead to name, and leaves a regular file or nothing there.
func clearWay(root *os.Root, name string) error {
	at := ""
	for part := range strings.SplitSeq(name, "/") {
		at = path.Join(at, part)
		kind, access := fs.ModeDir, fs.FileMode(0o700)
		if at == name {
			kind, access = 0, 0o600
		}
		info, err := root.Lstat(at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = nil
		case err != nil:
		case info.Mode().Type() != kind:
			err = root.Rename(at, at+".moved-"+rand.Text()[:10])
		case info.Mode()&access != access:
			err = root.Chmod(at, info.Mode().Perm()|access)
		}
		if err == nil && at != name {
			err = root.Mkdir(at, 0o700)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func openLock(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
}

// lock gives up in the end, because the holder may be a suspended run.
func lock(file *os.File) error {
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		err := hostpath.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if time.Now().After(deadline) {
			return errors.New("another run, perhaps a suspended one, holds " + file.Name())
		}
	}
}
