package api

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	allWork = "/v1/environments/{environment_id}/work"
	oneWork = allWork + "/{work_id}"

	// pollAgain is how often a poll that waits looks in the store, where any server may have queued work.
	pollAgain = 100 * time.Millisecond
	// A worker counts as polling for pollersFor. Its polls are noted only every notePollAfter, to spare the disk.
	pollersFor, notePollAfter = 30 * time.Second, 10 * time.Second
	mostLeaseSeconds          = 3600
)

type workRoutes struct{ *runner.Runner }

// Work returns the routes of a self_hosted environment's queue.
func Work(r *runner.Runner) []Route {
	const get, post = http.MethodGet, http.MethodPost
	w := workRoutes{r}
	return []Route{
		{Method: get, Path: allWork, Summary: "List an environment's work", Query: []string{"limit", "page"}, Out: wire.Page[wire.Work]{}, Handle: w.list},
		{Method: get, Path: allWork + "/stats", Summary: "Describe the queue of work", Out: wire.WorkStats{}, Handle: w.stats},
		{
			Method: get, Path: allWork + "/poll", Summary: "Take the next work, or null", Role: Member,
			Query: []string{"block_ms", "reclaim_older_than_ms"}, Out: wire.Work{}, Handle: w.poll,
		},
		{Method: get, Path: oneWork, Summary: "Get work", Out: wire.Work{}, Handle: w.get},
		{Method: post, Path: oneWork, Summary: "Update the metadata of work", In: wire.WorkUpdate{}, Out: wire.Work{}, Handle: w.update},
		{Method: post, Path: oneWork + "/ack", Summary: "Acknowledge work", Out: wire.Work{}, Handle: w.ack},
		{
			Method: post, Path: oneWork + "/heartbeat", Summary: "Extend the lease of work",
			Query: []string{"desired_ttl_seconds", "expected_last_heartbeat"}, Out: wire.WorkHeartbeat{}, Handle: w.heartbeat,
		},
		{Method: post, Path: oneWork + "/stop", Summary: "Stop work", In: wire.WorkStop{}, Out: wire.Work{}, Handle: w.stop},
	}
}

// inQueue is for Read or Write.
func inQueue(r *Request, use func(tx *store.Tx, environment string) (any, error)) func(*store.Tx) (any, error) {
	return func(tx *store.Tx) (any, error) {
		environment, err := tx.SelfHostedEnvironment(r.Path("environment_id"))
		if err != nil {
			return nil, err
		}
		return use(tx, environment.ID)
	}
}

// withWork is for Read or Write.
func withWork(r *Request, use func(*store.Tx, *store.Work) (any, error)) func(*store.Tx) (any, error) {
	return inQueue(r, func(tx *store.Tx, environment string) (any, error) {
		work, err := tx.Work(environment, r.Path("work_id"))
		if err != nil {
			return nil, err
		}
		return use(tx, work)
	})
}

func (workRoutes) list(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20, Parent: r.Path("environment_id")}, 1000)
	if err != nil {
		return nil, err
	}
	return r.Read(inQueue(r, func(tx *store.Tx, _ string) (any, error) {
		rows, next, err := tx.WorkPage(q)
		page := PageOf[wire.Work](nil, next)
		for _, row := range rows {
			page.Data = append(page.Data, row.Work)
		}
		return page, err
	}))
}

func (workRoutes) stats(r *Request) (any, error) {
	return r.Read(inQueue(r, func(tx *store.Tx, environment string) (any, error) {
		return tx.WorkStats(environment, wire.Now().Add(-pollersFor))
	}))
}

func (workRoutes) get(r *Request) (any, error) {
	return r.Read(withWork(r, func(_ *store.Tx, work *store.Work) (any, error) { return work.Work, nil }))
}

func (workRoutes) update(r *Request) (any, error) {
	var params wire.WorkUpdate
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	return r.Write(withWork(r, func(tx *store.Tx, work *store.Work) (_ any, err error) {
		if work.Metadata, err = work.Metadata.Patched(params.Metadata); err != nil {
			return nil, err
		}
		return work.Work, tx.PutWork(work)
	}))
}

func (w workRoutes) ack(r *Request) (any, error) {
	return r.Write(withWork(r, func(tx *store.Tx, work *store.Work) (any, error) { return &work.Work, w.Acknowledge(tx, work) }))
}

func (w workRoutes) heartbeat(r *Request) (any, error) {
	seconds, err := r.Number("desired_ttl_seconds", 0, 1, mostLeaseSeconds)
	if err != nil {
		return nil, err
	}
	expected, err := r.One("expected_last_heartbeat")
	if err != nil {
		return nil, err
	}
	r.Fingerprint([]byte(r.HTTP.URL.RawQuery))
	return r.Write(withWork(r, func(tx *store.Tx, work *store.Work) (any, error) { return w.Heartbeat(tx, work, expected, seconds) }))
}

func (w workRoutes) stop(r *Request) (any, error) {
	var params wire.WorkStop
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	return r.Write(withWork(r, func(tx *store.Tx, work *store.Work) (any, error) {
		return &work.Work, w.StopWork(tx, work, params.Force)
	}))
}

func (workRoutes) poll(r *Request) (any, error) {
	block, err := r.Number("block_ms", 0, 1, 999)
	if err != nil {
		return nil, err
	}
	reclaim, err := r.Number("reclaim_older_than_ms", 5000, 1, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	r.HTTP.Header.Del("Idempotency-Key") // which would store the token
	if err := notePoll(r); err != nil {
		return nil, err
	}
	for end := time.Now().Add(time.Duration(block) * time.Millisecond); ; {
		work, err := takeWork(r, wire.Now().Add(-time.Duration(reclaim)*time.Millisecond))
		left := time.Until(end)
		if work != nil || err != nil || left <= 0 {
			return work, err
		}
		select {
		case <-time.After(min(left, pollAgain)):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func notePoll(r *Request) error {
	worker := r.HTTP.Header.Get("Anthropic-Worker-Id")
	if err := wire.CheckLength("anthropic-worker-id", worker, 0, 512); err != nil || worker == "" {
		return err
	}
	noted, err := r.Read(inQueue(r, func(tx *store.Tx, environment string) (any, error) {
		return tx.HasPolled(environment, worker, wire.Now().Add(-notePollAfter))
	}))
	if err == nil && noted == false {
		_, err = r.Write(inQueue(r, func(tx *store.Tx, environment string) (any, error) {
			return nil, tx.NotePoll(environment, worker, wire.Now().Add(-pollersFor))
		}))
	}
	return err
}

// takeWork gives out an item that has not been given out since then, with a token of its own, or returns nil.
func takeWork(r *Request, then time.Time) (any, error) {
	waits, err := r.Read(inQueue(r, func(tx *store.Tx, environment string) (any, error) {
		work, err := tx.NextWork(environment, then)
		return work != nil, err
	}))
	if err != nil || waits == false {
		return nil, err
	}
	return r.Write(inQueue(r, func(tx *store.Tx, environment string) (any, error) {
		work, err := tx.NextWork(environment, then)
		if work == nil {
			return nil, err
		}
		work.HeldAt = wire.Now()
		secret, _ := json.Marshal(wire.WorkSecret{SessionsToken: keys.NewToken(work, r.KeyID)}) // strings always encode
		given := work.Work
		given.Secret = new(base64.RawURLEncoding.EncodeToString(secret))
		return given, tx.PutWork(work)
	}))
}
