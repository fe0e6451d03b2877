package box

import (
	"context"
	"net"
)

// Listen opens a port on the loopback of the sandbox as it is now, which only that sandbox can reach, whatever its
// network policy. Addr is the address inside. It closes when the sandbox ends or is started anew, so call it after Sync.
func (b *Box) Listen(ctx context.Context) (net.Listener, error) {
	r, err := b.ready(ctx, true)
	if err != nil {
		return nil, b.worded(err)
	}
	listener, err := r.sandbox.Listen()
	return listener, b.worded(err)
}
