package runner

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/store"
)

// longestResavePause is also how often a replica looks for what a crash or a lost lease has left unsaved.
const longestResavePause = time.Minute

// resaving is a session whose sandbox has closed without a save. The runner's lock guards it.
type resaving struct {
	cancel context.CancelFunc
	// again is set if it has been asked for since its goroutine last began.
	again bool
}

// resaveSoon keeps a session on this replica, so that its next turn finds its files, and tries until those are saved.
func (r *Runner) resaveSoon(ref store.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopping.Err() != nil {
		return
	} else if begun := r.resaving[ref]; begun != nil {
		begun.again = true
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	job := &resaving{cancel: cancel}
	r.resaving[ref] = job
	r.Replica.Use(ref, nil)
	r.working.Go(func() {
		defer r.done(ref)
		defer cancel()
		for again := true; again; {
			held := r.resave(ctx, ref)
			r.mu.Lock()
			// Without the hold this use has to end, or the replica could not join again.
			if again, job.again = job.again && held && r.stopping.Err() == nil, false; !again {
				delete(r.resaving, ref)
			}
			r.mu.Unlock()
		}
	})
}

// resave reports whether the session is still this replica's. A stop brings its last try forward.
func (r *Runner) resave(ctx context.Context, ref store.Ref) (held bool) {
	release, _, _ := r.Hold(ctx, ref) // findStranded comes back to it
	if release == nil {
		return false
	}
	defer release()
	fence := r.Replica.Fence(ref)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(fence.Context(), cancel)()
	for pause := time.Second; ; pause = min(2*pause, longestResavePause) {
		select {
		case <-ctx.Done():
			return false
		case <-r.stopping.Done():
		case <-time.After(pause):
		}
		if r.Boxes.Resave(ctx, ref, fence) || r.stopping.Err() != nil {
			return true
		}
	}
}

// endResaving is for a session that has been deleted.
func (r *Runner) endResaving(ref store.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if begun := r.resaving[ref]; begun != nil {
		begun.cancel()
	}
}

// findStranded runs until the server stops.
func (r *Runner) findStranded() {
	for ; r.stopping.Err() == nil; interrupt.Sleep(r.stopping, longestResavePause) {
		stranded, err := r.Boxes.Saves().Stranded(r.stopping)
		if err != nil && r.stopping.Err() == nil {
			r.Log.Warn("sessions with unsaved files cannot be looked for", "error", err)
		}
		for _, ref := range stranded {
			r.resaveSoon(ref)
		}
	}
}
