package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/volume"
)

// leavingDir has an empty file for each session whose directory may have to go, in case of a crash.
func (m *Manager) leavingDir() string { return filepath.Join(m.config.Dir, datadir.Runtime, "leaving") }

// Forget deletes a session's resources, skills and outputs in the caller's transaction.
func (m *Manager) Forget(tx *store.Tx, session string) error {
	if _, err := m.sessionDir(tx.Workspace, session); err != nil {
		return err
	}
	if m.config.Saves == nil {
		// It may fail on a full disk, which is when deleting has to work.
		_ = os.WriteFile(filepath.Join(m.leavingDir(), session+"."+tx.Workspace), nil, 0o600)
	} else if err := m.config.Saves.Forget(tx, session); err != nil {
		return err
	}
	return errors.Join(m.forgetResources(tx, session), m.forgetSkills(tx, session), m.forgetOutputs(tx, session))
}

// Remove deletes a session's directories, after Forget has been committed. It ends its sandbox, if there is one.
func (m *Manager) Remove(workspace, session string) error {
	dir, err := m.sessionDir(workspace, session)
	if err != nil {
		return err
	}
	if b := m.find(workspace, session); b != nil {
		b.Close()
	}
	if m.config.Saves != nil {
		return m.config.Saves.Remove(store.Ref{Workspace: workspace, ID: session})
	} else if err := volume.RemoveTree(dir); err != nil {
		return fmt.Errorf("cannot remove a session's files: %w", err)
	}
	return os.RemoveAll(filepath.Join(m.leavingDir(), session+"."+workspace))
}

func (m *Manager) finishRemovals(ctx context.Context) error {
	marks, err := os.ReadDir(m.leavingDir())
	if err != nil {
		return err
	}
	for _, mark := range marks {
		session, workspace, _ := strings.Cut(mark.Name(), ".")
		err := m.config.DB.Read(ctx, workspace, func(tx *store.Tx) error {
			_, err := tx.Session(session)
			return err
		})
		if _, gone := errors.AsType[*wire.Error](err); gone {
			err = m.Remove(workspace, session)
		} else if err == nil {
			err = os.Remove(filepath.Join(m.leavingDir(), mark.Name()))
		}
		if err != nil {
			m.config.Log.Warn("a deleted session's files are left", "workspace", workspace, "session", session, "error", err)
		}
	}
	return nil
}
