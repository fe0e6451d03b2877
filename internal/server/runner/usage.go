package runner

import (
	"cmp"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const minute, hour, day = 60, 3600, 86400

// intervals are lengths that read well on an axis, in seconds. Each divides the next, so that a closer look adds up.
var intervals = []int64{1, 5, 15, minute, 5 * minute, 15 * minute, hour, 3 * hour, 6 * hour, day}

// noteCharge keeps when a request has used what. Events cannot tell: they have no cost, and a review has none.
func (s *session) noteCharge(reply model.Reply, unpriced bool) {
	charge := store.Charge{At: wire.Now(), Usage: wire.RequestUsage(reply.Usage), Cost: int64(reply.Cost)}
	if unpriced {
		charge.Unpriced = 1
	}
	if s.err == nil && reply.Usage.Total() > 0 {
		s.err = s.tx.AddCharge(cmp.Or(s.Parent, s.ID), charge)
	}
}

// Usage sums what the session that is q's Parent has used, in intervals of which q's Limit span it all.
func (r *Runner) Usage(tx *store.Tx, q store.Query) (series wire.UsageSeries, err error) {
	s, err := r.openSession(tx, q.Parent)
	if err != nil {
		return series, err
	}
	sums, length, err := tx.Charges(q, func(first, last int64) int64 { return intervalFor(first, last, int64(q.Limit)) })
	series = wire.UsageSeries{IntervalSeconds: length, Data: []wire.UsageInterval{}, Total: used(wire.RequestUsage(s.Usage), s.Cost, s.Unpriced)}
	for _, sum := range sums {
		series.Data = append(series.Data, wire.UsageInterval{StartsAt: sum.At, Requests: sum.Requests, Used: used(sum.Usage, model.Cost(sum.Cost), sum.Unpriced > 0)})
	}
	return series, err
}

func intervalFor(first, last, most int64) (length int64) {
	for i := 0; length == 0 || last/length-first/length >= most; i++ {
		if length *= 2; i < len(intervals) {
			length = intervals[i]
		}
	}
	return length
}

func used(usage wire.RequestUsage, cost model.Cost, unpriced bool) wire.Used {
	if unpriced {
		return wire.Used{RequestUsage: usage}
	}
	return wire.Used{RequestUsage: usage, CostUSD: new(float64(cost) / float64(100*model.Cent))}
}
