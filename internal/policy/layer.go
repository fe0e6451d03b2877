package policy

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
)

// Default returns the weakest layer.
func Default() *Policy {
	origin := Origin{Layer: "default"}
	return &Policy{
		Network:   Network{Mode: Setting[Mode]{ModeAsk, origin}},
		Approvals: Approvals{Timeout: Setting[time.Duration]{time.Minute, origin}},
	}
}

// Merge combines layers, weakest first, into a policy that shares no memory
// with them. Lists add up, and later scalars and table entries win. A scalar
// with a zero Origin is unset, and a nil layer is empty.
func Merge(layers ...*Policy) *Policy {
	merged := new(Policy)
	fields := merged.fields()
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		for i, later := range layer.fields() {
			fields[i].absorb(later.storage)
		}
		merged.Network.Tenant = cmp.Or(layer.Network.Tenant, merged.Network.Tenant)
	}
	return merged
}

// Set gives a dotted key such as "network.allow" one value, as a flag does. A
// list grows by that value, a table takes NAME=VALUE, and a list of tables takes one
// inline table. An error starts with the origin, and leaves the policy unchanged.
func (p *Policy) Set(key, value string, origin Origin) error {
	fields := p.fields()
	where := text.Escape(origin.String())
	f, ok := findField(fields, key)
	if !ok {
		return fmt.Errorf("%s: %w", where, unknownKey(fields, key))
	}
	if f.shape == records {
		f.add = func(_, value string, origin Origin) error { return f.addInline(value, origin) }
	}
	var name string
	if f.shape == table {
		if name, value, ok = strings.Cut(value, "="); !ok {
			return fmt.Errorf("%s: %s has no value\nwrite NAME=VALUE", where, quote(name))
		}
	}
	if err := f.add(name, value, origin); err != nil {
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}
