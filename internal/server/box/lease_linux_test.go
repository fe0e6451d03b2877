package box

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/store/storetest"
)

// Other replicas take a lost lease to mean that its sandboxes, with their credentials, are gone.
func TestASandboxEndsWithTheLeaseWhileItsBoxWaitsForTheStore(t *testing.T) {
	t.Parallel()
	w, shared := prepare(t), storetest.Open(t, storetest.Postgres(t))
	replica, err := cluster.Join(t.Context(), shared, time.Hour, "", slog.New(slog.DiscardHandler))
	must(t, err)
	defer replica.Leave()
	w.config.Replica = replica
	spec, _ := w.begin("").session()
	var fence *cluster.Fence
	must(t, shared.Write(t.Context(), spec.Workspace, func(tx *store.Tx) (err error) {
		fence, err = replica.Take(tx, spec.Session)
		return err
	}))
	replica.Use(store.Ref{Workspace: spec.Workspace, ID: spec.Session}, fence)
	a := w.open(spec)
	a.want("sleep 600 & echo started", "started")

	a.mu.Lock() // as a refresh has it while it reads
	defer a.mu.Unlock()
	if a.live.hasEnded() {
		t.Fatal("it has ended while the lease lasts")
	}
	fence.Forfeit(errors.New("cut off"))
	eventually(t, "the sandbox has ended", a.live.hasEnded)
}
