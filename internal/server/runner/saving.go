package runner

import (
	"time"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// The types of session.error that only replicas and Pods have. They extend the API.
const (
	changesLost = "workspace_changes_lost_error"
	notSaved    = "workspace_not_saved_error"
)

// arrive comes before a driver's first step, so that a loss is told before the model is asked or a tool runs.
func (d *driver) arrive(s *session) {
	keeper := d.r.Boxes.Saves()
	if keeper == nil || d.arrived {
		return
	}
	s.tx.AfterCommit(func() { d.arrived = true })
	if loss, err := keeper.Arrive(s.tx, s.root().ID); s.ok(err) && loss != nil {
		s.root().tellLoss(*loss)
	}
}

// tellLoss tells the client, and each thread's model.
func (s *session) tellLoss(loss saves.Loss) {
	state := "as they were when the session was made"
	if !loss.SavedAt.IsZero() {
		state = "as they were when they were last saved, at " + loss.SavedAt.UTC().Format(time.RFC3339)
	}
	cause, when := "server that ran this session was lost or could not save it", ", which is normally the end of your last turn"
	if loss.Rewound {
		cause, when = "latest saves of this session were damaged and have been given up", ", which may be many turns ago"
	}
	message := "the " + cause + ", so its files are " + state + ", and any later changes to them are lost"
	text := "[The " + cause + ". Your files are " + state + when + ". " +
		"What commands, edits and background processes have changed in them since is lost, whatever their results above say. " +
		"Their effects elsewhere remain. Look at the files before you go on.]"
	s.tellChangesLost(message, text)
}

// tellChangesLost has a message for the client, and a text for the models.
func (s *session) tellChangesLost(message, text string) {
	failure := wire.Failure{Type: changesLost, RetryStatus: wire.Tagged{Type: "retrying"}, Message: message}
	tell := func(t *session) {
		if t.ArchivedAt == nil && (t.Child == nil || !t.Child.Shown) {
			t.notify(wire.Event{Type: wire.SessionError, Error: &failure}, text, false)
		}
	}
	tell(s)
	s.eachThread(tell)
	// A harness keeps its conversation among the files.
	s.Outside.Conversation = conversation{}
}

// markUnsaved comes with the start of a step. A harness changes files without telling.
func (d *driver) markUnsaved(s *session) {
	_, own := d.harness.(*builtin)
	if keeper := d.r.Boxes.Saves(); keeper != nil && !s.SelfHosted && (s.Uncollected || !own) {
		s.ok(keeper.Mark(s.tx, s.root().ID))
	}
}

// markUnsaved comes with the start of an app's call, whose server may run in the sandbox.
func (v *Visit) markUnsaved(tx *store.Tx, agent wire.SessionAgent) error {
	keeper := v.r.Boxes.Saves()
	if keeper == nil || !agent.IsStdio(v.app.MCPServerName) {
		return nil
	} else if err := v.kit.shared.fence.Check(tx); err != nil {
		return err
	}
	return keeper.Mark(tx, v.app.SessionID)
}

// saveIsDue is for a session's own driver, which comes to rest after its threads.
func (d *driver) saveIsDue() bool {
	keeper := d.r.Boxes.Saves()
	return keeper != nil && d.parent == nil && keeper.Due(d.ref)
}

// stillRunning reports whether anything may change the files after the save that ends this turn.
func (d *driver) stillRunning() bool {
	if d.r.Boxes.Saves() == nil || d.parent != nil {
		return false
	}
	sh := d.kit.shared
	sh.mu.Lock()
	b := sh.box
	sh.mu.Unlock()
	return sh.hasJobs() || b != nil && b.HasStrays(d.ctx)
}

// saveFiles ends a turn. running is what stillRunning has said before the files were fetched from the sandbox.
func (d *driver) saveFiles(running bool) error {
	if d.r.Boxes.Saves() == nil || d.parent != nil || !d.kit.shared.opened.Load() && !d.saveIsDue() {
		return nil
	}
	return d.r.Boxes.Save(d.ctx, d.ref, d.kit.shared.fence, running)
}

// closeAndTell closes a sandbox, and if its files could not be saved then, tells the client and tries again.
func (k *kit) closeAndTell(b *box.Box) {
	b.Close()
	if err := b.Unsaved(); err != nil {
		k.r.resaveSoon(k.ref)
		k.warn(wire.Failure{Type: notSaved, Message: err.Error()})
	}
}
