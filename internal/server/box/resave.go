package box

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/tree"
)

// Resave tries again what a sandbox's end has failed to save, and reports whether nothing is left to try.
func (m *Manager) Resave(ctx context.Context, ref store.Ref, fence *cluster.Fence) (done bool) {
	bounded, cancel := context.WithTimeout(ctx, lastSave)
	defer cancel()
	err := m.config.Saves.Resave(bounded, ref, fence)
	if _, partly := errors.AsType[*saves.LeftOut](err); partly || err == nil {
		return true
	} else if ctx.Err() == nil && !errors.Is(err, tree.ErrTooLarge) {
		m.config.Log.Warn("a session's files are still not saved", "workspace", ref.Workspace, "session", ref.ID, "error", err)
	}
	return false
}
