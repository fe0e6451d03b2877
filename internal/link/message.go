// Package link is the protocol between the host side and the guest.
//
// A link carries frames. Each frame is one message, an ID that ties it to a
// command or a request, and the open files that go with it. Bulk data never
// travels in messages: it flows through those files. Package stream carries both
// where descriptors cannot be passed.
package link

import "github.com/paddock/paddock/internal/plan"

// Version is in every frame. A program built on one release may drive the guest of a
// later one, so a released message keeps its number and its fields: add a new kind, and
// send it only when something new has been asked for.
const Version = 1

// Message is the body of a frame.
type Message interface {
	// code lists the message's fields, for both encoding and decoding.
	code(*codec)
}

// Mount asks the guest to build its own root. It comes before Setup, from a
// back end that cannot make the mounts from outside, and has no answer.
type Mount struct{ Plan plan.Plan }

// Setup asks the guest to confine itself and open its listeners. The answer is
// Ready or Failed.
type Setup struct {
	// Writable are the paths that Landlock leaves writable.
	Writable []string
	// HostPorts are the loopback ports to relay to the host.
	HostPorts []uint16
	// Sockets are the paths of the Unix sockets to relay to the host.
	Sockets []string
	// Lifetime, in milliseconds, ends the guest even if the host side has been
	// stopped. 0 is no limit.
	Lifetime uint64
}

// Ready says that the guest is confined and takes commands.
type Ready struct {
	// Landlock is the ABI version in force, or 0.
	Landlock uint8
	// ProxyPort is set when traffic cannot be captured, and NoCapture says why.
	ProxyPort uint16
	NoCapture string
}

// Failed answers a request that could not be carried out.
type Failed struct {
	Reason string
	// Status is the exit status that a shell gives a command that fails to
	// start this way (126 or 127), or 0 if the fault is not the command's.
	Status uint8
}

func (m *Failed) Error() string { return m.Reason }

// Done answers a request that has no other result.
type Done struct{}

// Stream says where one of a command's standard streams leads.
type Stream uint8

const (
	// Null is the sandbox's own /dev/null.
	Null Stream = iota
	// Attached is the next of the frame's files.
	Attached
	// Terminal is a new pseudo-terminal, shared by the streams that ask for it.
	Terminal
)

// Exec starts a command. The answer is Failed or Started, which is followed by
// any number of Stopped and one Exited.
type Exec struct {
	Args, Env []string
	Dir       string
	Streams   [3]Stream
}

// OpenTerminal makes a pseudo-terminal for the Exec that follows with the same
// ID, so that its mode and size are right before the command looks. The answer
// is Failed, or Done with the terminal's master side attached.
type OpenTerminal struct{}

// Started says that a command runs.
type Started struct{}

// Stopped says that job control has stopped a command that has a terminal.
type Stopped struct{}

// Exited says that a command has ended.
type Exited struct {
	// Status is the exit status, or 128 plus the signal that ended it.
	Status uint8
	// Signalled tells the latter from an exit with such a status.
	Signalled bool
	// Refused are loopback ports on which something found no listener.
	Refused []uint16
	// Reached is the host side's to fill in, and travels only in an ExitedAtLimit.
	Reached []Reached `link:"-"`
}

// Signal sends a signal to a command, or to its whole job.
type Signal struct {
	Number uint8
	Job    bool
}

// Kill ends a command with all that it has started, also what has left its process
// group or outlived it. The frame's own ID is the command's. There is no answer:
// if the command still ran, its Exited comes once none of them is left.
type Kill struct{}

// Pause stops every process in the sandbox, or lets them go on. The answer is Done.
type Pause struct{ Paused bool }

// Dial connects to a loopback port inside. The answer is Failed, or Done with
// the connection attached.
type Dial struct{ Port uint16 }

// Discard has the guest read the attached file to its end. It is the output of a
// command that has ended, and what the command left running may still write to it.
// There is no answer.
type Discard struct{}

// RelayPorts replaces Setup's HostPorts. The answer is Done or Failed.
type RelayPorts struct{ Ports []uint16 }

// Terminate asks every process to end. The answer is Done, once all have or Grace
// milliseconds have passed.
type Terminate struct{ Grace uint64 }

// Route says how a connection reached the guest.
type Route uint8

const (
	// Captured is outbound TCP to Host and Port.
	Captured Route = iota
	// Proxied is a client that followed the proxy variables.
	Proxied
	// HostPort is a connection to the relayed loopback Port.
	HostPort
	// Socket is a connection to the relayed socket whose index is Port.
	Socket
)

// Connect hands the host a connection made inside, which is attached.
type Connect struct {
	Route Route
	Host  string
	Port  uint16
}

// Restore asks for covers to be applied again. The answer is Done or Failed.
type Restore struct{ Covers []plan.Cover }

// kinds makes an empty message of each kind. A kind's number is its index.
var kinds = [...]func() Message{
	empty[Mount], empty[Setup], empty[Ready], empty[Failed], empty[Done],
	empty[Exec], empty[OpenTerminal], empty[Started], empty[Stopped], empty[Exited],
	empty[Signal], empty[Pause], empty[Dial], empty[Connect], empty[Restore],
	empty[Discard], empty[RelayPorts], empty[Terminate], empty[Kill],
	empty[Hello], empty[Boot], empty[Clock], empty[Limit], empty[Count], empty[Counts], empty[ExitedAtLimit], empty[FindUnlinked], empty[Unlinked],
	empty[Launch],
	empty[Expect],
	empty[CloseNetwork], empty[Probe], empty[Probed],
	empty[CountStrays], empty[Strays],
}

func empty[T any, P interface {
	*T
	Message
}]() Message {
	return P(new(T))
}

func (m *Mount) code(c *codec) {
	list(c, &m.Plan.Mounts, func(c *codec, m *plan.Mount) {
		enum(c, &m.Kind, plan.Symlink)
		text(c, &m.Path)
		text(c, &m.Source)
		blob(c, &m.Data)
		boolean(c, &m.Writable)
		boolean(c, &m.Private)
		boolean(c, &m.NoExec)
		number(c, &m.Size)
	})
	list(c, &m.Plan.Covers, cover)
	text(c, &m.Plan.Workspace)
}

func cover(c *codec, v *plan.Cover) {
	enum(c, &v.Kind, plan.Replace)
	text(c, &v.Path)
	blob(c, &v.Data)
}

func (m *Setup) code(c *codec) {
	list(c, &m.Writable, text)
	list(c, &m.HostPorts, number)
	list(c, &m.Sockets, text)
	number(c, &m.Lifetime)
}

func (m *Ready) code(c *codec) {
	number(c, &m.Landlock)
	number(c, &m.ProxyPort)
	text(c, &m.NoCapture)
}

func (m *Failed) code(c *codec) {
	text(c, &m.Reason)
	number(c, &m.Status)
}

func (m *Exec) code(c *codec) {
	list(c, &m.Args, text)
	list(c, &m.Env, text)
	text(c, &m.Dir)
	for i := range m.Streams {
		enum(c, &m.Streams[i], Terminal)
	}
}

func (m *Exited) code(c *codec) {
	number(c, &m.Status)
	boolean(c, &m.Signalled)
	list(c, &m.Refused, number)
}

func (m *Signal) code(c *codec) {
	number(c, &m.Number)
	boolean(c, &m.Job)
}

func (m *Connect) code(c *codec) {
	enum(c, &m.Route, Socket)
	text(c, &m.Host)
	number(c, &m.Port)
}

func (m *Pause) code(c *codec)      { boolean(c, &m.Paused) }
func (m *Dial) code(c *codec)       { number(c, &m.Port) }
func (m *Restore) code(c *codec)    { list(c, &m.Covers, cover) }
func (m *RelayPorts) code(c *codec) { list(c, &m.Ports, number) }
func (m *Terminate) code(c *codec)  { number(c, &m.Grace) }
func (*Discard) code(*codec)        {}
func (*Kill) code(*codec)           {}
func (*Done) code(*codec)           {}
func (*OpenTerminal) code(*codec)   {}
func (*Started) code(*codec)        {}
func (*Stopped) code(*codec)        {}
