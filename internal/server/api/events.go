package api

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	mostEventsInPage = 1000
	mostPageBytes    = 8 << 20
	mostEventTypes   = 100
)

func (s sessions) send(r *Request) (any, error) {
	var params wire.SendParams
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	if err := r.Worker.checkEvents(params.Events); err != nil {
		return nil, err
	}
	inputs, err := s.ReadInputs(r.Context(), r.Workspace, "events", params.Events)
	return r.Write(func(tx *store.Tx) (any, error) {
		if err != nil {
			return nil, err // only now, so that a repeat gets its first answer even if a file has gone
		}
		events, err := s.Send(tx, r.Path("session_id"), inputs)
		if err == nil && len(events) == 0 {
			err = wire.Invalid("events: must have at least one event")
		}
		return wire.SentEvents{Data: events}, err
	})
}

func (s sessions) listEvents(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: mostEventsInPage, OldestFirst: true}, mostEventsInPage)
	if err != nil {
		return nil, err
	} else if len(r.Query["types"]) > mostEventTypes {
		return nil, wire.Invalid("types: at most %d may be given", mostEventTypes)
	}
	return r.Read(func(tx *store.Tx) (any, error) {
		if q.Parent, err = s.History(tx, r.Path("session_id"), r.Path("thread_id")); err != nil {
			return nil, err
		}
		events, more, err := tx.Events(store.EventQuery{Query: q, Types: r.Query["types"], MostBytes: mostPageBytes})
		var bodies []json.RawMessage
		var next int64
		for _, e := range events {
			if bodies = append(bodies, e.Body); more {
				next = e.Seq
			}
		}
		return PageOf(bodies, next), err
	})
}
