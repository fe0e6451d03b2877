package box

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/server/skills"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// stage puts a session's files and skills in its directory, where its sandbox cannot write, and
// returns the mounts that they and its repositories need. It is called with mu held.
func (b *Box) stage(ctx context.Context, h holdings) (mounts []plan.Mount, err error) {
	b.uncloned = nil
	b.pruneGiven(h)
	uploads := map[string]string{}
	for _, r := range h.resources {
		if r.Type == wire.FileResource {
			source := filepath.Join(b.dir, uploadsDir, inUploads(r.MountPath))
			if uploads[source], err = b.given(ctx, r.Blob); err != nil {
				return nil, err
			}
			if !hostpath.Within(r.MountPath, uploadsPath) {
				// The blob itself, so that another file at the same path is another mount.
				original, err := filepath.EvalSymlinks(uploads[source])
				if err != nil {
					return nil, err
				}
				mounts = append(mounts, plan.Mount{Kind: plan.Bind, Path: r.MountPath, Source: original, NoExec: true})
			}
		} else if source := b.repositoryDir(r); exists(source) {
			mounts = append(mounts, writable(source, r.MountPath))
		} else {
			b.uncloned = append(b.uncloned, r)
		}
	}
	if err := linkUploads(filepath.Join(b.dir, uploadsDir), uploads); err != nil {
		return nil, err
	}
	for _, skill := range h.skills {
		source, at := filepath.Join(b.dir, skillsDir, skill.Name), skillsPath+"/"+skill.Name
		if !exists(source) { // or a replica would fetch it for nothing
			if err := b.m.config.Blobs.With(ctx, b.spec.Workspace, skill.Blob, func(archive string) error { return unpackOnce(archive, source) }); err != nil {
				return nil, err
			}
		}
		mounts = append(mounts, plan.Mount{Kind: plan.Bind, Path: at, Source: source, NoExec: true})
		if info, err := os.Lstat(filepath.Join(source, skills.Scripts)); err == nil && info.IsDir() {
			mounts = append(mounts, plan.Mount{Kind: plan.Bind, Path: at + "/" + skills.Scripts, Source: filepath.Join(source, skills.Scripts)})
		}
	}
	return mounts, nil
}

func (b *Box) repositoryDir(r *resource) string { return filepath.Join(b.dir, reposDir, r.ID) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func unpackOnce(archive, dir string) error {
	if exists(dir) {
		return nil
	}
	draft := dir + ".new" // no skill has a dot in its name
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := skills.Unpack(archive, draft); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// linkUploads makes dir hold just the wanted paths, each with its blob. A running sandbox sees that at once.
func linkUploads(dir string, wanted map[string]string) error {
	var dirs []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir:
			return err
		case entry.IsDir():
			dirs = append(dirs, path)
		case sameFile(path, wanted[path]):
			delete(wanted, path)
		default:
			return os.Remove(path)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, path := range slices.Backward(dirs) {
		_ = os.Remove(path) // it fails unless it is empty
	}
	for path, source := range wanted {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if os.Link(source, path) != nil { // the sessions may have a file system of their own
			if err := copyFile(source, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	one, err1 := os.Lstat(a)
	other, err2 := os.Lstat(b)
	return err1 == nil && err2 == nil && os.SameFile(one, other)
}

func copyFile(source, path string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func (m *Manager) unlinkUpload(session store.Ref, mountPath string) {
	if dir, err := m.sessionDir(session.Workspace, session.ID); err == nil {
		_ = os.Remove(filepath.Join(dir, uploadsDir, inUploads(mountPath))) // it may never have been linked
		m.withdrawUpload(session)
	}
}
