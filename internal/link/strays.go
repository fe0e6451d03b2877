package link

// CountStrays asks how many processes there are beside the guest and the commands that it has started itself.
// The answer is Strays.
type CountStrays struct{}

// Strays are what commands have started, whether or not those still run.
type Strays struct{ Count uint64 }

func (*CountStrays) code(*codec) {}

func (m *Strays) code(c *codec) { number(c, &m.Count) }

// CountStrays asks the guest.
func (c *Client) CountStrays() (uint64, error) {
	strays, frame, err := request[*Strays](c, &CountStrays{})
	frame.Close()
	if err != nil {
		return 0, err
	}
	return strays.Count, nil
}
