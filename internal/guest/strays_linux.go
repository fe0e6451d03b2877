package guest

import "github.com/paddock/paddock/internal/link"

// countStrays counts zombies too: a process whose first thread has ended looks like one.
func (c *commands) countStrays() link.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, _, err := processes()
	if err != nil {
		return &link.Failed{Reason: "cannot list the processes: " + err.Error()}
	}
	strays := &link.Strays{}
	for _, pid := range all {
		if c.byPID[pid] == nil {
			strays.Count++
		}
	}
	return strays
}
