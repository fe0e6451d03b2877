package guard

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// writeState replaces a file in the state directory in one step.
func writeState(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return hostfile.Replace(path, data)
}

// record holds what the last pass of a run needs, in case the run never gets to
// it. The run keeps it locked, so an unlocked record means a crash.
type record struct {
	fd   int
	path string
	data []byte
}

func createRecord(stateDir string, data []byte) (*record, error) {
	dir := stateDir + "/guard-runs"
	r := &record{path: dir + "/" + strconv.Itoa(os.Getpid()) + "-" + strconv.FormatInt(time.Now().UnixNano(), 36)}
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	var err error
	if r.fd, err = unix.Open(r.path, flags, 0o600); hostpath.Missing(err) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			r.fd, err = unix.Open(r.path, flags, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	// Others leave an empty record alone, so it must be locked before it is written.
	if err = hostpath.Flock(r.fd, unix.LOCK_EX); err == nil {
		err = r.update(data)
	}
	if err != nil {
		r.close(true)
		return nil, err
	}
	return r, nil
}

// update leaves any longer, older content in place, after the format's end mark.
func (r *record) update(data []byte) error {
	if bytes.Equal(data, r.data) {
		return nil
	}
	n, err := unix.Pwrite(r.fd, data, 0)
	if err == nil && n < len(data) {
		err = unix.ENOSPC
	}
	if err == nil {
		r.data = data
	}
	return err
}

func (r *record) close(remove bool) {
	if remove {
		_ = unix.Unlink(r.path)
	}
	closeFD(r.fd)
}

func (g *Guard) snapshot() []byte {
	f := fields{"writable": g.cfg.Writable, "trap": g.traps}
	for _, path := range slices.Sorted(maps.Keys(g.gitDirs)) {
		f["gitdir"] = append(f["gitdir"], path, g.gitDirs[path].top, g.gitDirs[path].common)
	}
	for _, path := range slices.Sorted(maps.Keys(g.stamps)) {
		f["stamp"] = append(f["stamp"], path, g.stamps[path])
	}
	for _, site := range slices.Sorted(maps.Keys(g.sites)) {
		if !g.sites[site] {
			f["site"] = append(f["site"], site)
		}
	}
	for _, cover := range g.covers {
		if h := g.held[cover.Path]; h.original && h.node.isLink() {
			f["link"] = append(f["link"], cover.Path)
		} else if h.original && h.node.isDir() && h.kind != plan.Pin {
			f["sealed"] = append(f["sealed"], cover.Path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(g.loose)) {
		f["loose"] = append(f["loose"], path, g.loose[path].target)
		f["link"] = append(f["link"], path)
	}
	for _, l := range g.lifts {
		f["lift"] = append(f["lift"], l.paths...)
	}
	f["visible"] = g.visibleEnv()
	return f.encode()
}

// recoverCrashes makes the last pass for every run in this workspace that did not.
func recoverCrashes(cfg Config) error {
	dir := cfg.StateDir + "/guard-runs"
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if hostpath.Missing(err) {
		return nil
	} else if err != nil {
		return stateFailure(cfg.StateDir, err)
	}
	file := os.NewFile(uintptr(fd), dir)
	names, err := file.Readdirnames(0)
	_ = file.Close()
	if err != nil {
		return stateFailure(cfg.StateDir, err)
	}
	for _, name := range names {
		if err := recoverRun(cfg, dir+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

func recoverRun(cfg Config, path string) error {
	if n, _ := lstat(path); n.size == 0 {
		if time.Since(time.Unix(0, n.changed)) > time.Hour {
			_ = unix.Unlink(path)
		}
		return nil
	}
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	var data []byte
	if err == nil {
		defer closeFD(fd)
		if err = hostpath.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			data, err = gitrepo.ReadFile(path, 64<<20)
		}
	}
	if hostpath.Missing(err) || errors.Is(err, unix.EWOULDBLOCK) {
		return nil // it has just ended, or is still going
	} else if err != nil {
		return stateFailure(cfg.StateDir, err)
	}
	f, ok := decodeFields(data)
	if !ok || len(f["gitdir"])%3 != 0 || len(f["stamp"])%2 != 0 || len(f["loose"])%2 != 0 {
		return fmt.Errorf("an earlier run did not end cleanly, and its record is damaged or from another version\n"+
			"check the workspace for files that you did not make, then: rm %s", text.Shell(path))
	}
	if err := finishRun(cfg, f); err != nil {
		return err
	}
	if err := unix.Unlink(path); err != nil {
		return stateFailure(cfg.StateDir, err)
	}
	return nil
}

// finishRun judges by the crashed run's policy, which may not be this one's.
func finishRun(cfg Config, f fields) error {
	cfg.Writable = f["writable"]
	g := newGuard(cfg)
	g.crashed, g.lifts, g.env.masked = true, []lift{{paths: f["lift"]}}, map[string]bool{}
	for item := range slices.Chunk(f["gitdir"], 3) {
		g.gitDirs[item[0]] = &gitDir{top: item[1], common: item[2]}
	}
	for item := range slices.Chunk(f["stamp"], 2) {
		g.stamps[item[0]] = item[1]
	}
	for _, site := range f["site"] {
		g.sites[site] = false
	}
	for _, path := range f["link"] {
		g.held[path] = &holding{original: true, node: node{format: unix.S_IFLNK}}
	}
	for _, path := range f["sealed"] {
		g.held[path] = &holding{original: true, kind: plan.ReadOnly}
	}
	for _, name := range f["visible"] {
		g.env.masked[name] = false
	}
	for item := range slices.Chunk(f["loose"], 2) {
		g.loose[item[0]] = looseLink{item[1], node{format: unix.S_IFLNK}}
	}
	p := g.newPass(ending)
	p.keepLooseLinks(nil)
	for _, trap := range f["trap"] {
		// It only narrows until the user trusts it, so moving it could only drop their rules.
		if filepath.Base(trap) == "paddock.toml" {
			continue
		}
		// The path was real then, so any link on it is new.
		for path := trap; g.movable(path); path = parent(path) {
			g.absent[path] = true
		}
		p.protect(target{path: trap, kind: plan.ReadOnly})
	}
	p.vetNewborn()
	g.finishCopies()
	p.report()
	return p.err
}
