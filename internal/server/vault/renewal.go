package vault

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// renewalLife outlasts an exchange and the storing of its result.
	renewalLife = refreshTime + 10*time.Second
	// renewalPause is how often a replica looks whether another's exchange is over.
	renewalPause = 100 * time.Millisecond
)

// claim waits until this replica alone may use a credential's refresh token, or the access token is no longer old. It
// returns the credential as it then is, and the time after which the right may have passed on.
//
// A claim lapses once another replica has seen it stand for renewalLife, by its own clock, so no two clocks are compared.
func (k *Keeper) claim(ctx context.Context, workspace, id, old string) (r *Record, s secrets, until time.Time, err error) {
	mine, theirs, since := rand.Text(), "", time.Now()
	settled := func() bool { return s.Value != old || r.Credential.Auth.Refresh == nil }
	free := func() bool {
		return r.Renewal == "" || r.Renewal == theirs && time.Since(since) > cmp.Or(k.lapse, renewalLife)
	}
	load := func(tx *store.Tx) (err error) {
		r, s, err = k.load(tx, id)
		return err
	}
	for {
		until = time.Now().Add(refreshTime)
		if err = k.DB.Read(ctx, workspace, load); err != nil || settled() || !k.DB.Shared() {
			return r, s, until, err
		}
		if free() {
			err = k.DB.Write(ctx, workspace, func(tx *store.Tx) error {
				if err := load(tx); err != nil || settled() || !free() {
					return err
				}
				r.Renewal, until = mine, time.Now().Add(refreshTime)
				return Credentials.Put(tx, r)
			})
			if err != nil || settled() || r.Renewal == mine {
				return r, s, until, err
			}
		}
		if r.Renewal != theirs {
			theirs, since = r.Renewal, time.Now()
		}
		time.Sleep(renewalPause)
	}
}

// release ends a claim. It comes in the write that stores the exchange's result, if there is one.
func release(tx *store.Tx, claimed *Record) error {
	if claimed.Renewal == "" {
		return nil
	}
	r, err := Credentials.Find(tx, claimed.Credential.ID)
	if r == nil || err != nil || r.Renewal != claimed.Renewal {
		return err
	}
	r.Renewal = ""
	return Credentials.Put(tx, r)
}

// keep stores an exchange's result, which cannot be had again. A shared database may be out of reach for a moment.
func (k *Keeper) keep(ctx context.Context, workspace string, write func(*store.Tx) error) error {
	for began := time.Now(); ; time.Sleep(renewalPause) {
		err := k.DB.Write(ctx, workspace, write)
		if _, refused := errors.AsType[*wire.Error](err); err == nil || refused || !k.DB.Shared() || time.Since(began) > renewalLife {
			return err
		}
	}
}
