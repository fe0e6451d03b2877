package link

// Boot tells a VM's init what to make of the machine. It comes before Mount.
type Boot struct {
	// UID and GID are those that commands run as.
	UID, GID uint64
}

// Clock sets a VM's clock. There is no answer.
type Clock struct{ UnixNano uint64 }

func (m *Boot) code(c *codec) {
	number(c, &m.UID)
	number(c, &m.GID)
}

func (m *Clock) code(c *codec) { number(c, &m.UnixNano) }
