package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// Remains are what a supervisor that was killed has left of a container.
type Remains struct {
	// Container is its name in the engine.
	Container string
	// Err says why it was kept.
	Err error
}

// Prune removes the stages that nobody holds, each after its container. It asks an
// engine nothing unless there is such a stage.
func Prune(dirs state.Dirs, environ []string) (found []Remains) {
	for _, s := range abandoned(dirs) {
		err := s.removeContainer(dirs, environ)
		if err == nil {
			err = s.remove()
		} else {
			_ = s.lock.Close()
		}
		found = append(found, Remains{"paddock-" + s.id(), err})
	}
	return found
}

// abandoned locks the stages that it returns.
func abandoned(dirs state.Dirs) (stages []*stage) {
	parent, err := filepath.EvalSymlinks(stagesDir(dirs))
	if err != nil {
		return nil
	}
	gate, err := hostpath.Lock(parent, os.O_RDONLY, unix.LOCK_EX)
	if err != nil {
		return nil
	}
	defer gate.Close()
	names, _ := gate.Readdirnames(0) // the next prune tries again
	for _, name := range names {
		s := &stage{path: filepath.Join(parent, name)}
		if s.lock, err = hostpath.Lock(s.path, os.O_RDONLY, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			stages = append(stages, s)
		}
	}
	return stages
}

func (s *stage) removeContainer(dirs state.Dirs, environ []string) error {
	data, err := os.ReadFile(filepath.Join(s.path, recordName))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil // it never came to a container
	}
	var r record
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err != nil || r.Version != 1 {
		return errors.New("this release cannot read its record\nprune with the release that made it")
	}
	if _, err := os.Stat(r.Program); errors.Is(err, fs.ErrNotExist) {
		return nil // the engine has been uninstalled
	}
	// The start has checked all this, but sandboxes have run since.
	environ = append(slices.DeleteFunc(slices.Clone(environ), choosesEngine), r.Environ...)
	reach := newReach(dirs, environ, nil)
	if reach.writable(r.Program) {
		return fmt.Errorf("%s is where a sandbox can write\nremove the container yourself, and then %s", text.Escape(r.Program), text.Escape(s.path))
	}
	if err := reach.checkSettings(r.Engine); err != nil {
		return err
	}
	e := &engine{kind: r.Engine, program: r.Program, runner: hostcmd.Runner{Environ: environ, Writable: reach.writable}}
	if err := e.remove(s.labels()); err != nil {
		return fmt.Errorf("%s: %w\nstart the engine, and prune again", e.kind, err)
	}
	return nil
}
