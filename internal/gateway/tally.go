package gateway

import "slices"

// Tally sums up what has gone against a sandbox from some moment on, so that each
// of its users hears only of their own time.
type Tally struct {
	g                           *Gateway
	denials, failures, withheld ledger
}

// Tally starts a count. The caller closes it.
func (g *Gateway) Tally() *Tally {
	t := &Tally{g: g}
	t.each(func(whole, part *ledger) { whole.parts = append(whole.parts, part) })
	return t
}

// Close stops the count.
func (t *Tally) Close() {
	t.each(func(whole, part *ledger) {
		whole.parts = slices.DeleteFunc(whole.parts, func(other *ledger) bool { return other == part })
	})
}

func (t *Tally) each(change func(whole, part *ledger)) {
	for whole, part := range map[*ledger]*ledger{&t.g.denials: &t.denials, &t.g.failures: &t.failures, &t.g.withheld: &t.withheld} {
		whole.mu.Lock()
		change(whole, part)
		whole.mu.Unlock()
	}
}

// Denials is as for a Gateway.
func (t *Tally) Denials() []Denial { return t.g.advised(t.denials.list(), adviceDenied) }

// Failures is as for a Gateway.
func (t *Tally) Failures() []Denial { return t.g.advised(t.failures.list(), adviceFailed) }

// Withheld is as for a Gateway.
func (t *Tally) Withheld() []Denial { return t.g.advised(t.withheld.list(), adviceWithheld) }
