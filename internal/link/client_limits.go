package link

import "syscall"

// Limit readies the guest for its limits.
func (c *Client) Limit(m *Limit, files ...syscall.Conn) error {
	call := c.begin()
	defer c.end(call)
	_, frame, err := ask[*Done](c, call, m, files...)
	frame.Close()
	return err
}

// Count asks the guest how often its limits have been reached.
func (c *Client) Count(m *Count) (Counts, error) {
	counts, frame, err := request[*Counts](c, m)
	frame.Close()
	if err != nil {
		return Counts{}, err
	}
	return *counts, nil
}

// FindUnlinked asks the guest how many bytes are in deleted files that are still open.
func (c *Client) FindUnlinked(m *FindUnlinked) (uint64, error) {
	unlinked, frame, err := request[*Unlinked](c, m)
	frame.Close()
	if err != nil {
		return 0, err
	}
	return unlinked.Bytes, nil
}
