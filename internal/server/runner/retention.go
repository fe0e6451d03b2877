package runner

import (
	"time"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// expireSessions deletes those that have not changed for retention.sessions, until the server stops.
func (r *Runner) expireSessions() {
	life := time.Duration(r.Config.Retention.Sessions)
	for r.stopping.Err() == nil {
		then := time.Now().Add(-life)
		old, err := r.DB.SessionsUnchangedSince(r.stopping, then)
		for i := 0; err == nil && i < len(old); i++ {
			err = r.expire(old[i], then)
		}
		if err != nil && r.stopping.Err() == nil {
			r.Log.Error("old sessions cannot be removed", "error", err)
		}
		interrupt.Sleep(r.stopping, min(max(life/10, 100*time.Millisecond), time.Hour))
	}
}

func (r *Runner) expire(ref store.Ref, then time.Time) error {
	expired := false
	err := r.DB.Write(r.stopping, ref.Workspace, func(tx *store.Tx) error {
		s, err := r.open(tx, ref.ID)
		if expired = err == nil && !s.busy() && s.UpdatedAt.Before(then); expired {
			return r.Delete(tx, ref.ID)
		} else if wire.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err == nil && expired {
		r.Log.Info("an old session is removed", "workspace", ref.Workspace, "session", ref.ID)
		r.Purge(ref)
	}
	return err
}
