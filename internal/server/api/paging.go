package api

import (
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const pagePrefix = "page_"

// One returns a parameter that may be given at most once, or "".
func (r *Request) One(name string) (string, error) {
	if len(r.Query[name]) > 1 {
		return "", wire.Invalid("%s: give it only once", name)
	}
	return r.Query.Get(name), nil
}

// Number returns a parameter from least to most, or usual if it is not given.
func (r *Request) Number(name string, usual, least, most int) (int, error) {
	text, err := r.One(name)
	if text == "" {
		return usual, err
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, wire.Invalid("%s: must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// Paging reads whichever of limit, page, order, include_archived and created_at[…] the route
// takes. usual holds the defaults.
func (r *Request) Paging(usual store.Query, mostLimit int) (q store.Query, err error) {
	q = usual
	if q.Limit, err = r.Number("limit", usual.Limit, 1, mostLimit); err != nil {
		return q, err
	}
	if page, err := r.One("page"); err != nil {
		return q, err
	} else if page != "" {
		digits, ok := strings.CutPrefix(page, pagePrefix)
		if q.After, err = strconv.ParseInt(digits, 36, 64); !ok || err != nil || q.After < 1 {
			return q, wire.Invalid("page: pass the next_page of an earlier answer")
		}
	}
	if err := r.choice("order", "asc", "desc", &q.OldestFirst); err != nil {
		return q, err
	}
	if err := r.choice("include_archived", "true", "false", &q.Archived); err != nil {
		return q, err
	}
	return q, r.times(&q)
}

func (r *Request) choice(name, yes, no string, into *bool) error {
	text, err := r.One(name)
	switch text {
	case "":
		return err
	case yes, no:
		*into = text == yes
		return nil
	}
	return wire.Invalid("%s: must be %s or %s", name, yes, no)
}

func (r *Request) times(q *store.Query) error {
	for _, bound := range []struct {
		name  string
		shift time.Duration
	}{{"gt", 1}, {"gte", 0}, {"lt", -1}, {"lte", 0}} {
		name := "created_at[" + bound.name + "]"
		text, err := r.One(name)
		if err != nil {
			return err
		} else if text == "" {
			continue
		}
		at, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return wire.Invalid("%s: must be a time such as 2026-01-31T12:00:00Z", name)
		}
		at = at.Add(bound.shift)
		if lower := bound.name[0] == 'g'; lower && at.After(q.From) {
			q.From = at
		} else if !lower && (q.Until.IsZero() || at.Before(q.Until)) {
			q.Until = at
		}
	}
	return nil
}

// PageOf makes a page of what a List has returned.
func PageOf[T any](items []T, next int64) wire.Page[T] {
	page := wire.Page[T]{Data: append([]T{}, items...)}
	if next != 0 {
		page.NextPage = new(pagePrefix + strconv.FormatInt(next, 36))
	}
	return page
}
