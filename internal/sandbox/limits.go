package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
)

// The keys of a link.Reached.
const (
	KeyMemory = "limits.memory"
	KeyPids   = "limits.pids"
	KeyDisk   = "limits.disk"
)

// StatusRefused is the status of a link.Failed whose reason is a limit, with its fix.
const StatusRefused = 125

// meter follows how often the limits on memory and processes are reached.
type meter struct {
	// on and ownKernel are set before the first command.
	on, ownKernel bool

	mu     sync.Mutex
	latest link.Counts
}

// limitGuest does nothing unless there is a limit that commands can use up.
func (s *Sandbox) limitGuest(has backend.Limits) error {
	limits := s.view.Effective.Limits
	m := &link.Limit{Memory: limits.Memory.Value > 0 || has.OwnKernel, Pids: limits.Pids.Value > 0, Disk: limits.Disk.Value > 0}
	if *m == (link.Limit{}) {
		return nil
	}
	s.meter.on, s.meter.ownKernel = m.Memory || m.Pids, has.OwnKernel
	var files []syscall.Conn
	if limited, ok := s.instance.(backend.Limited); ok && m.Memory {
		// Without it the guest tries for itself.
		if score, err := limited.OpenScore(); err == nil {
			defer score.Close()
			files = append(files, score)
		}
	}
	start := time.Now()
	err := s.client.Limit(m, files...)
	if err == nil && m.Disk {
		go s.watchDisk(start)
	}
	return err
}

// count returns the counts as they are now, and logs what is new in them.
func (s *Sandbox) count() link.Counts {
	if !s.meter.on {
		return link.Counts{}
	}
	now := s.readCounts()
	s.meter.mu.Lock()
	before := s.meter.latest
	now = link.Counts{Kills: max(now.Kills, before.Kills), Forks: max(now.Forks, before.Forks)}
	s.meter.latest = now
	s.meter.mu.Unlock()
	for _, reached := range s.between(before, now) {
		s.recordLimit(reached)
	}
	return now
}

func (s *Sandbox) readCounts() link.Counts {
	if limited, ok := s.instance.(backend.Limited); ok {
		return limited.Counts()
	}
	answer := make(chan link.Counts, 1)
	go func() {
		counts, _ := s.client.Count(&link.Count{Kernel: s.meter.ownKernel}) // a guest that has gone has none
		answer <- counts
	}()
	select {
	case counts := <-answer:
		return counts
	case <-time.After(s.Patience(2 * grace)): // the guest is not trusted to answer
		return link.Counts{}
	}
}

// Patience returns how long to wait for the guest's answer. Under a limit or in a VM it
// shares its processors with the commands, which may be using up all of them.
func (s *Sandbox) Patience(usual time.Duration) time.Duration {
	if s.meter.on {
		return 12 * usual
	}
	return usual
}

// Meter returns a function that says which limits have been reached since. It cannot
// tell by which of the sandbox's processes.
func (s *Sandbox) Meter() func() []link.Reached {
	before := s.count()
	return func() []link.Reached { return s.between(before, s.count()) }
}

func (s *Sandbox) between(before, now link.Counts) (reached []link.Reached) {
	if kills := now.Kills - before.Kills; kills > 0 {
		victims := "a process"
		if kills > 1 {
			victims = fmt.Sprintf("%d processes", kills)
		}
		reached = append(reached, link.Reached{Key: KeyMemory, Text: s.outOfMemory("killed " + victims).Error()})
	}
	if limit := s.view.Effective.Limits.Pids; now.Forks > before.Forks && limit.Value > 0 {
		reached = append(reached, link.Reached{Key: KeyPids, Text: fmt.Sprintf(
			"a new process or thread was refused at the limit of %d (%s)\nraise it with %s", limit.Value, limit.Origin, s.raise("pids"))})
	}
	return reached
}

func (s *Sandbox) outOfMemory(effect string) error {
	at := "when the sandbox's memory ran out"
	if limit := s.view.Effective.Limits.Memory; limit.Value > 0 {
		at = fmt.Sprintf("at the memory limit of %s (%s)", limit.Value, limit.Origin)
	}
	return fmt.Errorf("%w: the kernel %s %s\nraise it with %s; files in /tmp and /dev/shm count as memory",
		backend.ErrOutOfMemory, effect, at, s.raise("memory"))
}

// raise names the way to raise a limit.
func (s *Sandbox) raise(name string) string {
	if s.config.Tenant != nil {
		return "limits." + name + " in " + s.config.Policy.Network.Tenant.Ceiling() + ", which is its operator's"
	}
	if s.config.Lasting {
		return fmt.Sprintf("paddock set %s limits.%s VALUE, and a restart", s.config.Name, name)
	}
	return fmt.Sprintf("--%s or limits.%[1]s", name)
}

// explainEnd asks the back end about an error of the link's, and so ends the sandbox.
func (s *Sandbox) explainEnd(err error) error {
	explained := s.instance.Explain(err)
	if errors.Is(explained, backend.ErrNotWritten) {
		s.fail(explained)
	}
	if !errors.Is(explained, backend.ErrOutOfMemory) {
		return explained
	}
	select {
	case <-s.closed:
		return cmp.Or(s.Err(), err) // it may be this side that has killed the guest
	default:
	}
	err = s.outOfMemory("ended the whole sandbox")
	s.fail(err)
	return err
}

// countLast logs what no command's end has, if that can be known without the guest.
func (s *Sandbox) countLast() {
	if _, ok := s.instance.(backend.Limited); ok {
		s.count()
	}
}
