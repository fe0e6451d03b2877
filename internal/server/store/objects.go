package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// Index is what an object is found and listed by.
type Index struct {
	ID string
	// Parent is the ID of what it belongs to, if anything.
	Parent   string
	Created  time.Time
	Archived bool
}

// Kind is a sort of object that is stored as JSON. So T's JSON is a stored format.
type Kind[T any] struct {
	// Name is stored, and is the noun in a 404.
	Name  string
	Index func(*T) Index
}

// Get returns an object, or a wire.NotFound.
func (k Kind[T]) Get(tx *Tx, id string) (*T, error) {
	var body []byte
	err := tx.row("SELECT body FROM objects WHERE workspace = $1 AND kind = $2 AND id = $3", tx.Workspace, k.Name, id).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, wire.NotFound(k.Name, id)
	} else if err != nil {
		return nil, err
	}
	object := new(T)
	return object, json.Unmarshal(body, object)
}

// Put adds an object or replaces it. It keeps its place in lists.
func (k Kind[T]) Put(tx *Tx, object *T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	index := k.Index(object)
	return tx.put(`INSERT INTO objects (workspace, kind, id, parent, created_at, archived, body) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (workspace, kind, id) DO UPDATE SET parent = excluded.parent, archived = excluded.archived, body = excluded.body`,
		tx.Workspace, k.Name, index.ID, index.Parent, index.Created.UnixMicro(), index.Archived, string(body))
}

// Delete removes an object, or returns a wire.NotFound.
func (k Kind[T]) Delete(tx *Tx, id string) error {
	removed, err := tx.exec("DELETE FROM objects WHERE workspace = $1 AND kind = $2 AND id = $3", tx.Workspace, k.Name, id)
	if err == nil && removed == 0 {
		return wire.NotFound(k.Name, id)
	}
	return err
}

// DeleteAll removes the objects that belong to a parent.
func (k Kind[T]) DeleteAll(tx *Tx, parent string) error {
	return tx.put("DELETE FROM objects WHERE workspace = $1 AND kind = $2 AND parent = $3", tx.Workspace, k.Name, parent)
}

func (k Kind[T]) matching(tx *Tx, q Query) *conditions {
	c := tx.where().and("kind =", k.Name)
	if q.Parent != "" {
		c.and("parent =", q.Parent)
	}
	if !q.Archived {
		c.and("archived =", false)
	}
	return c
}

// List returns a page, and the After of the next one, or 0 if there is none.
func (k Kind[T]) List(tx *Tx, q Query) (objects []*T, next int64, err error) {
	c := k.matching(tx, q)
	query := "SELECT seq, body FROM objects" + c.page(q)
	var last int64
	err = tx.each(func(rows *sql.Rows) error {
		if q.Limit > 0 && len(objects) == q.Limit {
			next = last
			return nil
		}
		var body []byte
		if err := rows.Scan(&last, &body); err != nil {
			return err
		}
		objects = append(objects, new(T))
		return json.Unmarshal(body, objects[len(objects)-1])
	}, query, c.args...)
	return objects, next, err
}

// Count counts the objects that match a query's Parent and Archived.
func (k Kind[T]) Count(tx *Tx, q Query) (n int, err error) {
	c := k.matching(tx, q)
	err = tx.row("SELECT COUNT(*) FROM objects"+c.text.String(), c.args...).Scan(&n)
	return n, err
}
