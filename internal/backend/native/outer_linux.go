package native

import (
	"fmt"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native/clone"
	"github.com/paddock/paddock/internal/plan"
)

// Outer starts the binary in a role of another back end's, as PID 1 of a sandbox in which
// the caller appears as uid and gid. No limit applies to it. The caller sends it a plan.
func Outer(guest, role string, uid, gid int, moreCapabilities ...uintptr) (backend.Instance, error) {
	g, err := clone.StartAs(guest, role, uid, gid, moreCapabilities...)
	if err != nil {
		return nil, diagnose(fmt.Errorf("cannot create the sandbox's namespaces: %w", err), err)
	}
	i, err := Backend{Guest: guest}.adopt(g)
	if err != nil {
		return nil, err
	}
	return i, nil
}

// SocketCovers returns the covers that keep the host's sockets out of such a plan.
func SocketCovers(p plan.Plan) ([]plan.Cover, error) { return coverHostSockets(p) }
