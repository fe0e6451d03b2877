package guard

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

// A sandbox that keeps creating guarded paths gets a window each time, so it is stopped.
const (
	maxStrikes = 10
	maxMoved   = 100
)

// strike counts one more change to undo, and reports whether the run may go on.
func (p *pass) strike(path string) bool {
	p.strikes[path]++
	p.moved++
	if p.phase == running && (p.strikes[path] > maxStrikes || p.moved > maxMoved) {
		p.fail(fmt.Errorf("guarded paths keep being created, last of all %s\nif that is intended, run with --unprotect %s",
			p.show(path), text.Shell(p.short(path))))
		return false
	}
	return true
}

// quarantine moves a real path out of the checkout, and tells the user.
func (p *pass) quarantine(path, why string) {
	// The rest of the pass takes it for missing. If it is not, another pass follows.
	p.nodes[path] = node{}
	if !p.strike(path) {
		return
	}
	moved, err := p.moveOut(path)
	switch {
	case p.phase == running && (hostpath.Missing(err) || errors.Is(err, unix.ELOOP)):
		p.again = true
	case hostpath.Missing(err):
	case err != nil:
		p.fail(failure("quarantine", path, err, "check it and move it away yourself, before you run git or open the project"))
	case p.divert(path, moved):
		if p.cfg.Log != nil {
			p.cfg.Log(fmt.Sprintf("quarantined %s, and kept its settings for this workspace's sandboxes\nif you saved it on the host, put it back after the run: %s",
				p.show(path), p.undo(moved, path)))
		}
	case p.crashed:
		p.say("quarantined %s: %s\nan earlier run did not end cleanly, so either its sandbox made this or you have since\nto put it back: %s",
			p.show(path), why, p.undo(moved, path))
	default:
		p.say("quarantined %s: %s\npaddock cannot tell whether the sandbox made this or you did\nto put it back after the run: %s",
			p.show(path), why, p.undo(moved, path))
	}
}

// undo returns the command that puts a path back. The run may yet remove its directory.
func (p *pass) undo(moved, path string) string {
	command := "mv " + text.Shell(moved) + " " + text.Shell(path)
	if dir := parent(path); p.absent[dir] {
		return "mkdir -p " + text.Shell(dir) + " && " + command
	}
	return command
}

// moveOut returns the new path. It works by descriptor, so that a link swapped in
// on the way cannot make the host move something else.
func (p *pass) moveOut(path string) (string, error) {
	dir, err := openReal(parent(path))
	if err != nil {
		return "", err
	}
	defer closeFD(dir)
	name := filepath.Base(path)
	slot, slotFD, slotErr := p.newSlot()
	if slotErr == nil {
		defer closeFD(slotFD)
		defer func() { _ = os.Remove(slot) }() // only if it stayed empty
		if forceRename(dir, name, slotFD, name) == nil {
			return slot + "/" + name, nil
		}
	}
	// Another name disarms it at once. Copying to another file system takes longer, and may fail.
	aside := "paddock-quarantine-" + strings.ToLower(rand.Text()[:10])
	if err := forceRename(dir, name, dir, aside); err != nil {
		return "", err
	}
	if slotErr == nil {
		if p.moveAcross(dir, aside, slotFD, name) == nil {
			return slot + "/" + name, nil
		}
		_ = os.RemoveAll(slot) // a partial copy
	}
	moved := filepath.Join(parent(path), aside)
	p.aside[moved] = true
	return moved, nil
}

func (p *pass) newSlot() (string, int, error) {
	root := p.cfg.StateDir + "/quarantine"
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", -1, err
	}
	slot, err := os.MkdirTemp(root, p.now.Format("20060102-150405-"))
	if err != nil {
		return "", -1, err
	}
	fd, err := unix.Open(slot, searchFlags, 0)
	return slot, fd, err
}

func closeFD(fd int) { _ = unix.Close(fd) }

// openReal opens a directory, following no link.
func openReal(path string) (int, error) {
	dir, err := unix.Open("/", searchFlags, 0)
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		above := dir
		dir, err = unix.Openat(above, name, searchFlags, 0)
		closeFD(above)
	}
	return dir, err
}

// grant gives the owner of an open directory more access, and returns how to take it back.
func grant(dir int, bits uint32) (undo func(), err error) {
	var st unix.Stat_t
	if err := unix.Fstat(dir, &st); err != nil {
		return func() {}, err
	}
	mode := permissions(&st)
	return func() { _ = chmodFD(dir, mode) }, chmodFD(dir, mode|bits)
}

func permissions(st *unix.Stat_t) uint32 {
	return uint32(st.Mode) & 0o7777 //nolint:unconvert // The type differs between systems.
}

func grantPath(path string, bits uint32) error {
	dir, err := openReal(parent(path))
	if err != nil {
		return err
	}
	defer closeFD(dir)
	return grantAt(dir, filepath.Base(path), bits)
}

// grantAt gives the owner of a file or directory more access, following no link.
func grantAt(dir int, name string, bits uint32) error {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	return chmodAt(dir, name, permissions(&st)|bits)
}

// forceRename renames in spite of the modes that a sandbox may have set.
func forceRename(from int, name string, to int, newName string) error {
	err := unix.Renameat(from, name, to, newName)
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	undo, _ := grant(from, 0o700)
	defer undo()
	if err = unix.Renameat(from, name, to, newName); errors.Is(err, unix.EACCES) {
		// Moving a directory rewrites its "..".
		_ = grantAt(from, name, 0o700)
		err = unix.Renameat(from, name, to, newName)
	}
	return err
}
