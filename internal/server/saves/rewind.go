package saves

import (
	"errors"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// Rewound is what Rewind has done.
type Rewound struct {
	// Keys are those of the saves that were given up, the damaged one first.
	Keys []string
	// SavedAt is the time of the last one that is left, or zero.
	SavedAt time.Time
}

// Rewind gives up the save on which a session's last restore has failed, and those that build on it. The session is told before its next step.
//
// It needs no fence: CheckOut takes Damaged away before it begins, so while that is set, no replica has a working copy.
func Rewind(tx *store.Tx, session string) (done Rewound, err error) {
	row, err := tx.Session(session)
	if err != nil {
		return done, err
	}
	r, err := recordOf(tx, session)
	if err != nil {
		return done, err
	}
	damaged := slices.IndexFunc(r.Chain, func(s save) bool { return s.Key == r.Damaged })
	if damaged < 0 {
		return done, errors.New("the session's last start has found no damaged or missing save, so nothing is given up\n" +
			"if its files cannot be shown, send it a message that needs its sandbox, and try again")
	} else if row.Status == wire.Running || row.Status == wire.Rescheduling {
		// Its driver has already looked for a loss, and would go on without telling of this one.
		return done, errors.New("the session is running\nwait until it is idle, or send it a user.interrupt")
	}
	for _, s := range r.Chain[damaged:] {
		if err := objects.DiscardLater(tx, s.Item); err != nil {
			return done, err
		}
		done.Keys = append(done.Keys, s.Key)
	}
	if damaged > 0 {
		done.SavedAt = r.Chain[damaged-1].At
	}
	return done, records.Put(tx, &record{Session: session, Chain: r.Chain[:damaged], SavedAt: done.SavedAt, Lost: true, Rewound: true})
}
