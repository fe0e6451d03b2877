package link

// A Pod's guest takes any number of these before Expect.

// CloseNetwork has the guest take down every interface but loopback, and check that it has. It then
// captures traffic as usual. Without it the guest leaves the network as it is, and serves the proxy.
// The answer is Done or Failed.
type CloseNetwork struct{}

// Probe has the guest try some addresses, all at once. The answer is Probed.
type Probe struct {
	Targets []Target
	// Wait, in milliseconds, is how long a target may stay Silent.
	Wait uint64
}

// Target is something to probe.
type Target struct {
	// Address is an IP address and a port.
	Address string
	// DNS sends a query over UDP, in place of connecting over TCP.
	DNS bool
}

// Outcome is what has come of a probe.
type Outcome uint8

const (
	// Answered is a connection that was made, or an answer to a query.
	Answered Outcome = iota
	// Rejected is a reset or "port unreachable", from the target or from a filter on the way.
	Rejected
	// Unreachable is a missing route, or a packet that was turned back.
	Unreachable
	// Silent is no answer within the time.
	Silent
	// Untried proves nothing: the address is bad, or the guest could not make a socket.
	Untried
)

// Probed has an Outcome for each Target.
type Probed struct{ Outcomes []Outcome }

func (*CloseNetwork) code(*codec) {}

func (m *Probe) code(c *codec) {
	list(c, &m.Targets, func(c *codec, t *Target) {
		text(c, &t.Address)
		boolean(c, &t.DNS)
	})
	number(c, &m.Wait)
}

func (m *Probed) code(c *codec) {
	list(c, &m.Outcomes, func(c *codec, o *Outcome) { enum(c, o, Untried) })
}
