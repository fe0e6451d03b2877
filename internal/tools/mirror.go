package tools

import "github.com/paddock/paddock/internal/tools/output"

// showOutput brings the stored output up to date in a sandbox that has only a copy of it.
func (c *Call) showOutput() error {
	mirror, writes := c.box.Mirror(), c.store.Writes()
	if mirror == nil || c.shown.Load() == writes {
		return nil
	}
	for _, m := range c.box.View().Plan.Mounts {
		if m.Path != output.Inside {
			continue
		}
		if err := mirror.Push(c.ctx, m.Source); err != nil {
			return err
		}
	}
	c.shown.Store(writes)
	return nil
}
