package activity

import (
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Answer settles a question in a key's name, also one that nothing waits for any more.
func (d *Desk) Answer(tx *store.Tx, id, answer, keyID string) (*store.Approval, error) {
	a, err := changeable(tx, id)
	switch {
	case answer != wire.AllowOnce && answer != wire.AllowForSession && answer != wire.DenyForSession:
		return nil, wire.Invalid("answer: must be %s, %s or %s", wire.AllowOnce, wire.AllowForSession, wire.DenyForSession)
	case err != nil:
		return nil, err
	case a.Answer != nil:
		return nil, wire.Conflict("the question already has the answer %q", *a.Answer)
	}
	a.Owed = answer == wire.AllowOnce && a.Status != wire.ApprovalWaiting
	a.Status, a.Answer, a.AnsweredBy, a.AnsweredAt = wire.ApprovalAnswered, &answer, &keyID, new(wire.Now())
	tx.Signal(answeredTopic, id, nil)
	return a, tx.PutApproval(a)
}

// Withdraw takes back an answer that still holds, so that its host is asked about again.
func Withdraw(tx *store.Tx, id string) (*store.Approval, error) {
	a, err := changeable(tx, id)
	if err != nil {
		return nil, err
	} else if !a.Stands() {
		return nil, wire.Conflict("the question has no answer that still holds")
	}
	a.Status, a.Owed = wire.ApprovalWithdrawn, false
	return a, tx.PutApproval(a)
}

func changeable(tx *store.Tx, id string) (*store.Approval, error) {
	a, err := tx.Approval(id)
	if err != nil {
		return nil, err
	}
	session, err := tx.Session(a.SessionID)
	if err == nil && session.ArchivedAt != nil {
		err = wire.Conflict("the session is archived, and makes no more connections")
	}
	return a, err
}
