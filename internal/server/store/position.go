package store

import (
	"database/sql"
	"errors"

	"github.com/paddock/paddock/internal/server/wire"
)

// Position returns an object's place in lists, for a Query's After, or a wire.NotFound.
func (k Kind[T]) Position(tx *Tx, id string) (position int64, err error) {
	err = tx.row("SELECT seq FROM objects WHERE workspace = $1 AND kind = $2 AND id = $3", tx.Workspace, k.Name, id).Scan(&position)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, wire.NotFound(k.Name, id)
	}
	return position, err
}

// Find is Get, but returns nil for an object that is not there.
func (k Kind[T]) Find(tx *Tx, id string) (*T, error) {
	object, err := k.Get(tx, id)
	if _, missing := errors.AsType[*wire.Error](err); missing {
		return nil, nil
	}
	return object, err
}
