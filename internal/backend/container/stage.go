package container

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

const recordName = "container.json"

// stage is one container's private directory. It holds what the container's own files and
// covers are made of. It is locked from before the container is made until it has gone.
type stage struct {
	path string
	lock *os.File
	made int
	// seals are the file and the directory that hide others.
	seals map[bool]mount
}

// record is how prune finds the container of a stage that nobody holds.
type record struct {
	Version int    `json:"version"`
	Sandbox string `json:"sandbox"`
	Engine  string `json:"engine"`
	Program string `json:"program"`
	// Environ holds the variables that choose among a program's engines, and PATH
	// without what the sandbox could write.
	Environ []string `json:"environ,omitempty"`
}

func stagesDir(dirs state.Dirs) string { return filepath.Join(dirs.State, "v1", "containers") }

func choosesEngine(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	return slices.ContainsFunc(engineVariables(), func(v variable) bool { return v.name == name })
}

func (b Backend) newStage(e *engine) (*stage, error) {
	r := record{Version: 1, Sandbox: b.Config.Name, Engine: e.kind, Program: e.program}
	for _, variable := range e.runner.Command(context.Background(), e.program).Env {
		if choosesEngine(variable) {
			r.Environ = append(r.Environ, variable)
		}
	}
	s, err := makeStage(stagesDir(b.Dirs), r)
	if err != nil {
		return nil, fmt.Errorf("cannot make the container's directory: %s\ncheck that %s is yours and has room", text.Escape(err.Error()), text.Escape(b.Dirs.State))
	}
	return s, nil
}

func makeStage(parent string, r record) (*stage, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	parent, err := filepath.EvalSymlinks(parent)
	if err != nil {
		return nil, err
	}
	// Prune must not find a stage that is not locked yet.
	gate, err := hostpath.Lock(parent, os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	s := &stage{path: filepath.Join(parent, strings.ToLower(rand.Text()[:16])), seals: map[bool]mount{}}
	if err := os.Mkdir(s.path, 0o700); err != nil {
		return nil, err
	}
	data, err := json.Marshal(r)
	if err == nil {
		s.lock, err = hostpath.Lock(s.path, os.O_RDONLY, unix.LOCK_EX)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(s.path, recordName), data, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func (s *stage) id() string { return filepath.Base(s.path) }

// labels together match only this stage's container, even if the state directory is a copy.
func (s *stage) labels() []string {
	return []string{"paddock.id=" + s.id(), "paddock.owner=" + digest(strconv.Itoa(os.Getuid()), filepath.Dir(s.path))}
}

func (s *stage) remove() error {
	defer s.lock.Close()
	return os.RemoveAll(s.path)
}

func (s *stage) next() string {
	s.made++
	return filepath.Join(s.path, strconv.Itoa(s.made))
}

func (s *stage) dir() (mount, error) {
	path := s.next()
	if err := makeStaged(path); err != nil {
		return mount{}, err
	}
	return showing(path, mount{owner: staged})
}

func (s *stage) file(data []byte) (mount, error) {
	path := s.next()
	if err := writeStaged(path, data); err != nil {
		return mount{}, err
	}
	return showing(path, mount{owner: staged})
}

// sealed returns a file that cannot be read, or a directory that cannot be entered. The
// directory lists as empty, so that tools which walk the tree carry on.
func (s *stage) sealed(isDir bool) (m mount, err error) {
	if m, ok := s.seals[isDir]; ok {
		return m, nil
	}
	mode := fs.FileMode(0o444)
	if isDir {
		m, err = s.dir()
	} else {
		m, err = s.file(nil)
		mode = 0
	}
	if err != nil {
		return m, err
	}
	m.sealed = true
	s.seals[isDir] = m
	return m, os.Chmod(m.source, mode)
}

// program returns a copy of the guest if the container's root could not run it, since it
// starts with no right to another user's files.
func (s *stage) program(guest string) (string, error) {
	if info, err := os.Stat(guest); err != nil || info.Mode()&0o005 == 0o005 {
		return guest, err
	}
	data, err := os.ReadFile(guest)
	if err != nil {
		return "", err
	}
	path := s.next()
	return path, errors.Join(writeStaged(path, data), os.Chmod(path, 0o555))
}

// makeStaged makes directories whose mode does not depend on the umask.
func makeStaged(dir string) error {
	if _, err := os.Lstat(dir); err == nil {
		return nil
	}
	if err := makeStaged(filepath.Dir(dir)); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755))
}

func writeStaged(path string, data []byte) error {
	if err := makeStaged(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Chmod(0o444), file.Close())
}

func linkStaged(path, target string) error {
	if err := makeStaged(filepath.Dir(path)); err != nil {
		return err
	}
	return os.Symlink(target, path)
}
