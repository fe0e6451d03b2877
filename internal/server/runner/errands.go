package runner

import (
	"context"

	"github.com/paddock/paddock/internal/server/errand"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// ErrHeldElsewhere says that nothing has been done, because another replica has just taken the session.
var ErrHeldElsewhere = wire.Unavailable("another replica has just taken the session; try again")

// deletedOrder lets whoever has deleted a session wait until its processes and files are gone.
const deletedOrder errand.Order[struct{}] = "session deleted"

// JoinOthers has streams follow what happens on other replicas, and this one answer for the sessions that they delete. It comes before Start.
func (r *Runner) JoinOthers() {
	if r.alone() {
		return
	}
	r.feeds.share(r.DB)
	deletedOrder.Handle(r.Errands, func(_ context.Context, session store.Ref, _ struct{}) error {
		r.Purge(session)
		return nil
	})
}
