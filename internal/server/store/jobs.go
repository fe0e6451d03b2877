package store

import (
	"context"

	"github.com/paddock/paddock/internal/server/wire"
)

// Job is a command in the background whose end has yet to be told. Its JSON is a stored format.
type Job struct {
	// Owner is the session or the thread that has started it.
	Owner string `json:"owner"`
	Name  string `json:"name"`
	// Quiet is set if its end is to start no turn.
	Quiet bool `json:"quiet,omitempty"`
}

// ID is unique in a workspace.
func (j *Job) ID() string { return j.Owner + "/" + j.Name }

// Jobs holds them under their owners.
var Jobs = Kind[Job]{"job", func(j *Job) Index { return Index{ID: j.ID(), Parent: j.Owner, Created: wire.Now()} }}

// JobOwners returns the sessions and threads of every workspace that have Jobs.
func (db *DB) JobOwners(ctx context.Context) ([]Ref, error) {
	return db.refs(ctx, "SELECT DISTINCT workspace, parent FROM objects WHERE kind = $1", Jobs.Name)
}
