package link

// GuestThreads is how many threads a guest holds under a limit on processes. A back
// end adds them to the policy's number.
const GuestThreads = 32

// Limit readies the guest for its limits. It follows Setup if there are any, before
// the first command. The answer is Done or Failed.
type Limit struct {
	// Memory makes commands the kernel's first victims. A back end whose guest cannot
	// open its own oom_score_adj may attach it.
	Memory bool
	// Pids has the guest make its threads now, while it still can.
	Pids bool
	// Disk keeps commands from taking space without writing it.
	Disk bool
}

// Count asks how often the limits have been reached. The answer is Counts.
type Count struct {
	// Kernel says that the kernel is the sandbox's own, so that every kill counts.
	// Otherwise they are those of the cgroup that the guest sees at /sys/fs/cgroup.
	Kernel bool
}

// Counts only ever grow.
type Counts struct {
	// Kills counts the processes that were killed for want of memory, and Forks those
	// that the limit on processes has refused.
	Kills, Forks uint64
}

// FindUnlinked asks about the deleted files that are still open in some mounts, apart
// from other mounts within those. The answer is Unlinked.
type FindUnlinked struct{ Under, Except []string }

// Unlinked is the disk space that such files take.
type Unlinked struct{ Bytes uint64 }

// Reached is a limit that was reached while a command ran.
type Reached struct {
	// Key is the policy's, and Text words it for the user, with the fix.
	Key, Text string
}

// ExitedAtLimit takes the place of an Exited that has anything Reached, which that
// message's encoding has no room for. Only a supervisor sends it.
type ExitedAtLimit struct {
	Exited  Exited
	Reached []Reached
}

// ending is either message.
type ending interface {
	Message
	exited() *Exited
}

func (m *Exited) exited() *Exited { return m }

func (m *ExitedAtLimit) exited() *Exited {
	m.Exited.Reached = m.Reached
	return &m.Exited
}

// Message returns the message that carries all of m.
func (m *Exited) Message() Message {
	if len(m.Reached) == 0 {
		return m
	}
	return &ExitedAtLimit{*m, m.Reached}
}

func (m *Limit) code(c *codec) {
	boolean(c, &m.Memory)
	boolean(c, &m.Pids)
	boolean(c, &m.Disk)
}

func (m *FindUnlinked) code(c *codec) {
	list(c, &m.Under, text)
	list(c, &m.Except, text)
}

func (m *Unlinked) code(c *codec) { number(c, &m.Bytes) }

func (m *Count) code(c *codec) { boolean(c, &m.Kernel) }

func (m *Counts) code(c *codec) {
	number(c, &m.Kills)
	number(c, &m.Forks)
}

func (m *ExitedAtLimit) code(c *codec) {
	m.Exited.code(c)
	list(c, &m.Reached, func(c *codec, r *Reached) {
		text(c, &r.Key)
		text(c, &r.Text)
	})
}
