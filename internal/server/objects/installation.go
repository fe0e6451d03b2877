package objects

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// mark names an object that only the installation's storage has.
type mark struct {
	Key string `json:"key"`
}

const markID = "storage"

// marks belongs to no workspace.
var marks = store.Kind[mark]{Name: "storage_mark", Index: func(*mark) store.Index { return store.Index{ID: markID, Created: wire.Now()} }}

// ErrForeign is returned by Join.
var ErrForeign = errors.New("storage.url is not where this database's files are\nname the storage that the other replicas use; to move it, copy all that it holds")

func putMark(ctx context.Context, to Store) (*mark, error) {
	const text = "paddockd knows its storage by this. Do not delete it.\n"
	m := &mark{"installations/" + wire.NewID("inst")}
	if err := to.Put(ctx, m.Key, strings.NewReader(text), int64(len(text))); err != nil {
		return nil, fmt.Errorf("cannot write to the storage: %w", err)
	}
	return m, nil
}

// Join proves that a storage can be written, read and deleted from, and that it is the database's. A database takes the first that joins it.
func Join(ctx context.Context, db *store.DB, s Store) error {
	ours, err := putMark(ctx, s)
	if err != nil {
		return err
	}
	var first *mark
	err = db.Write(ctx, "", func(tx *store.Tx) (err error) {
		if first, err = marks.Find(tx, markID); first != nil || err != nil {
			return err
		}
		first = ours
		return marks.Put(tx, ours)
	})
	if err != nil {
		return err
	} else if first != ours {
		if err := s.Delete(ctx, ours.Key); err != nil {
			return fmt.Errorf("cannot delete from the storage: %w", err)
		}
	}
	if found, err := s.Has(ctx, first.Key); err != nil {
		return fmt.Errorf("cannot read the storage: %w", err)
	} else if !found {
		return ErrForeign
	}
	return nil
}

// Assign makes a storage the database's, whichever was before. It is for one whose files are about to be put there.
func Assign(ctx context.Context, db *store.DB, s Store) error {
	ours, err := putMark(ctx, s)
	if err != nil {
		return err
	}
	return db.Write(ctx, "", func(tx *store.Tx) error { return marks.Put(tx, ours) })
}
