package e2e

import (
	"os"
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

// shared puts a server on PostgreSQL and S3, whatever the other tests run on.
func shared(t *testing.T, options servertest.Options) servertest.Options {
	t.Helper()
	options.Installation = servertest.NewInstallation(t)
	return options
}

// prepareReplica returns another replica of a shared server that has started. Its options are its own, to be changed before start.
func (r *rig) prepareReplica() *rig {
	r.t.Helper()
	dir, err := os.MkdirTemp(scratch, "")
	must(r.t, err)
	replica := adopt(r.t, r.Replica(dir))
	replica.mcpURL = r.mcpURL
	return replica
}

// replica starts another. It has the same first key.
func (r *rig) replica() *rig {
	r.t.Helper()
	replica := r.prepareReplica()
	replica.start()
	return replica
}
