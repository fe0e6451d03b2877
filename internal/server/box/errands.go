package box

import (
	"context"

	"github.com/paddock/paddock/internal/server/errand"
	"github.com/paddock/paddock/internal/server/store"
)

// What another replica may want of this one's sandboxes.
const (
	refreshOrder   errand.Order[struct{}]       = "credentials changed"
	resourcesOrder errand.Order[resourceChange] = "resources changed"
	withdrawnOrder errand.Order[withdrawal]     = "answer withdrawn"
)

type resourceChange struct {
	// Removed is the mount path of a file that has been taken from the session.
	Removed string `json:"removed,omitempty"`
}

type withdrawal struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
}

// TakeOrders has this replica's sandboxes follow the changes that others serve. It comes before the board's Start.
func (m *Manager) TakeOrders() {
	board := m.config.Errands
	refreshOrder.Handle(board, func(ctx context.Context, all store.Ref, _ struct{}) error {
		m.Refresh(ctx, all.Workspace)
		return nil
	})
	resourcesOrder.Handle(board, func(_ context.Context, session store.Ref, change resourceChange) error {
		m.noteChange(session, change)
		return nil
	})
	withdrawnOrder.Handle(board, func(_ context.Context, session store.Ref, w withdrawal) error {
		m.EndApproved(session.Workspace, session.ID, w.Host, w.Port)
		return nil
	})
}

// changed has a running sandbox read the store again before its next tool. On another replica, that holds after Settle.
func (m *Manager) changed(tx *store.Tx, session string, change resourceChange) error {
	tx.AfterCommit(func() { m.noteChange(store.Ref{Workspace: tx.Workspace, ID: session}, change) })
	return resourcesOrder.Post(m.config.Errands, tx, session, change)
}

func (m *Manager) noteChange(session store.Ref, change resourceChange) {
	if change.Removed != "" {
		// Now, since an idle session's link would keep bytes that no quota counts.
		m.unlinkUpload(session, change.Removed)
	}
	if b := m.find(session.Workspace, session.ID); b != nil {
		b.stale.Store(true)
	}
}

// RefreshElsewhere has the other replicas Refresh once the transaction is committed.
func (m *Manager) RefreshElsewhere(tx *store.Tx) error {
	return refreshOrder.PostToAll(m.config.Errands, tx, struct{}{})
}

// EndApprovedElsewhere has the session's holder, if that is another replica, EndApproved once the transaction is committed.
func (m *Manager) EndApprovedElsewhere(tx *store.Tx, session, host string, port uint16) error {
	return withdrawnOrder.Post(m.config.Errands, tx, session, withdrawal{host, port})
}

// Settle returns when other replicas' sandboxes have the committed changes to a session, or with "" to the workspace's vaults.
func (m *Manager) Settle(ctx context.Context, workspace, session string) error {
	return m.config.Errands.Await(ctx, workspace, session)
}
