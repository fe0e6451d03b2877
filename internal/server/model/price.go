package model

import "math"

// price is in millionths of a dollar for a million tokens.
type price struct {
	input, output, cacheRead, cacheWrite int64
	// long, if set, applies to a whole request whose prompt has more tokens than longAbove.
	long      *price
	longAbove int64
}

func perMillion(input, output, cacheRead, cacheWrite float64) *price {
	whole := func(dollars float64) int64 { return int64(math.Round(dollars * 1e6)) }
	return &price{input: whole(input), output: whole(output), cacheRead: whole(cacheRead), cacheWrite: whole(cacheWrite)}
}

func (p *price) above(tokens int64, long *price) *price {
	p.longAbove, p.long = tokens, long
	return p
}

// cost rounds up.
func (p *price) cost(u Usage) Cost {
	switch {
	case p == nil:
		return 0
	case p.long != nil && u.Total()-u.Output > p.longAbove:
		return p.long.cost(u)
	}
	return Cost((u.Input*p.input + u.Output*p.output + u.CacheRead*p.cacheRead + u.CacheWrite*p.cacheWrite + 999) / 1000)
}

// bounded keeps an endpoint's wrong counts from lowering what has been spent, or overflowing it.
func (u Usage) bounded() Usage {
	bound := func(n int64) int64 { return min(max(n, 0), 100_000_000) }
	return Usage{bound(u.Input), bound(u.Output), bound(u.CacheRead), bound(u.CacheWrite)}
}
