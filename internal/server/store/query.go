package store

import (
	"strconv"
	"strings"
	"time"
)

// Query chooses a page of a list.
type Query struct {
	// Limit is the page's size. With 0 there is no limit.
	Limit int
	// After is the position of the previous page's last item, or 0.
	After       int64
	OldestFirst bool
	Archived    bool
	// From and Until bound the time of creation, and are both included. Either may be zero.
	From, Until time.Time
	// Parent, if set, keeps only what belongs to it.
	Parent string
}

// conditions builds the end of a query.
type conditions struct {
	text strings.Builder
	args []any
}

func (t *Tx) where() *conditions {
	c := &conditions{args: []any{t.Workspace}}
	c.text.WriteString(" WHERE workspace = $1")
	return c
}

// and adds a test that ends with a value, such as "kind =".
func (c *conditions) and(test string, value any) *conditions {
	c.args = append(c.args, value)
	c.text.WriteString(" AND " + test + " $" + strconv.Itoa(len(c.args)))
	return c
}

// page ends a query on a table with seq and created_at. It asks for one row too many, which tells of a next page.
func (c *conditions) page(q Query) string {
	beyond, order := "seq <", " ORDER BY seq DESC"
	if q.OldestFirst {
		beyond, order = "seq >", " ORDER BY seq"
	}
	if q.After != 0 {
		c.and(beyond, q.After)
	}
	if !q.From.IsZero() {
		c.and("created_at >=", q.From.Add(time.Microsecond-1).UnixMicro())
	}
	if !q.Until.IsZero() {
		c.and("created_at <=", q.Until.UnixMicro())
	}
	if q.Limit > 0 {
		order += " LIMIT " + strconv.Itoa(q.Limit+1)
	}
	return c.text.String() + order
}
