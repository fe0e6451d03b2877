package homecopy

import (
	"os"

	"github.com/paddock/paddock/internal/settings"
)

// StandIn is the path of a file to mount, writable, over the diverted one.
func (c *Copy) StandIn() string { return c.statePath + ".diverted" }

// Adopt takes the Carry keys from a diverted file that has appeared, and reports
// whether they were all that it held.
func (c *Copy) Adopt(data []byte) bool {
	doc, err := settings.Parse(c.Name, data)
	if err != nil {
		return false
	}
	err = c.update(func(r *round) error {
		r.carry(doc)
		return r.write(r.inside)
	}, settled)
	return err == nil && len(settings.Except(doc, c.Carry)) == 0
}

func (r *round) carry(doc settings.Doc) {
	r.inside = settings.Over(r.inside, settings.Only(doc, r.Carry))
}

// carryStandIn takes only what commands have added, so that a permission which
// the user withdraws from the real file is gone inside too.
func (r *round) carryStandIn() {
	if len(r.Carry) == 0 || os.Chmod(r.StandIn(), 0o600) != nil {
		return
	}
	data, _ := readHost(r.StandIn()) // what a command has spoilt carries nothing
	saved, _ := settings.Parse(r.Name, data)
	original, _ := settings.Parse(r.Name, r.record.Diverted)
	r.carry(settings.Minus(saved, original))
}

// fillStandIn writes in place, because a concurrent run has the file mounted.
func (r *round) fillStandIn() error {
	if r.Diverted == nil {
		return nil
	}
	if err := os.WriteFile(r.StandIn(), r.Diverted, 0o600); err != nil {
		return err
	}
	r.record.Diverted = r.Diverted
	return r.save()
}
