package supervisor

import (
	"context"
	"time"
)

// unwinding is how long an interrupted start has to clear up.
const unwinding = 3 * time.Second

// StartUntil is Start for a process that exits if it fails. When ctx ends, so does a pull
// or a boot, and the name is left as it was found. A step that does not heed ctx, say on a
// network file system that hangs, is left to end with the process, as in a crash.
func StartUntil(ctx context.Context, host Host, request Request) (*Supervisor, error) {
	host.starting = ctx
	var s *Supervisor
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		s, err = Start(host, request)
	}()
	select {
	case <-done:
		return s, err
	case <-ctx.Done():
	}
	select {
	case <-done:
		return s, err
	case <-time.After(unwinding):
		return nil, context.Cause(ctx)
	}
}

// interruption says why the start is no longer wanted, if it is not.
func (h Host) interruption() error {
	if h.starting == nil {
		return nil
	}
	return context.Cause(h.starting)
}
