package native

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/cgroup"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// confined is a guest in a cgroup.
type confined struct {
	*instance
	group *cgroup.Group

	ending sync.Once
	// starved says that the cgroup had seen a kill which the guest is not known to have
	// outlived, and uncounted that systemd had already removed it with its count.
	starved, uncounted bool
	// counting guards counts, which outlive the cgroup, and outlived.
	counting sync.Mutex
	counts   link.Counts
	// outlived is the count of kills when the guest was last seen alive.
	outlived uint64
}

// startInCgroup moves the guest once it runs, which also serves a spare one. It starts
// no process until it has been set up.
func (b limited) startInCgroup(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	started, err := b.Backend.Start(func() (plan.Plan, error) {
		p, err := awaitPlan()
		if err == nil {
			err = checkCgroupsHidden(p)
		}
		return p, err
	})
	if err != nil {
		return nil, err
	}
	c := &confined{instance: started.(*instance)} //nolint:forcetypeassert // Start makes no other
	limits := cgroup.Limits{CPUs: b.limits.CPUs.Value, Memory: uint64(b.limits.Memory.Value), Tasks: backend.Tasks(b.limits)}
	c.group, err = cgroup.Confine(c.pid, limits, b.environ)
	if failed, ok := errors.AsType[*cgroup.Error](err); ok {
		c.Stop()
		key, origin := ruleFor(b.limits, failed.Controller)
		return nil, fmt.Errorf("%s: cannot enforce %s: %s\n%s; or remove the limit, or use another back end",
			origin, key, text.Escape(failed.Error()), failed.Fix)
	}
	return c, err
}

func ruleFor(l policy.Limits, controller string) (string, policy.Origin) {
	switch {
	case controller == cgroup.Pids && l.Pids.Value > 0:
		return "limits.pids", l.Pids.Origin
	case controller != cgroup.CPU && l.Memory.Value > 0:
		return "limits.memory", l.Memory.Origin
	}
	return "limits.cpus", l.CPUs.Origin
}

// checkCgroupsHidden keeps commands from the files that would raise their limits.
func checkCgroupsHidden(p plan.Plan) error {
	for _, point := range cgroup.MountPoints() {
		for _, m := range p.Mounts {
			if m.Kind == plan.Bind && m.Writable && (hostpath.Within(point, m.Source) || hostpath.Within(m.Source, point)) {
				return fmt.Errorf("cannot enforce the limits: %s is writable inside, and with it the cgroups in %s\nremove that rule, or the limits",
					text.Escape(m.Source), text.Escape(point))
			}
		}
	}
	return nil
}

func (c *confined) Counts() link.Counts {
	c.counting.Lock()
	defer c.counting.Unlock()
	if dir := c.group.Dir(cgroup.Memory); dir != "" {
		c.counts.Kills = max(c.counts.Kills, cgroup.Kills(dir))
	}
	if c.counts.Kills > c.outlived && c.alive() {
		c.outlived = c.counts.Kills
	}
	if dir := c.group.Dir(cgroup.Pids); dir != "" {
		c.counts.Forks = max(c.counts.Forks, cgroup.Forks(dir))
	}
	return c.counts
}

// alive is false from the moment that the guest is sent SIGKILL. Its end can take long.
func (i *instance) alive() bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", i.pid))
	_, rest, _ := strings.Cut(string(status), "\nShdPnd:")
	var pending uint64
	if _, err := fmt.Sscanf(rest, "%x", &pending); err != nil || pending&(1<<(unix.SIGKILL-1)) != 0 {
		return false
	}
	i.mu.RLock()
	defer i.mu.RUnlock()
	return !i.stopped
}

func (c *confined) OpenScore() (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/oom_score_adj", c.pid), os.O_WRONLY, 0)
}

func (c *confined) Stop() {
	c.ending.Do(func() {
		c.instance.Stop()
		if kills, dir := c.Counts().Kills, c.group.Dir(cgroup.Memory); dir != "" {
			c.counting.Lock()
			c.starved, c.uncounted = kills > c.outlived, unix.Access(dir, unix.F_OK) != nil
			c.counting.Unlock()
		}
		c.group.Remove()
	})
}

// Explain blames memory for a guest that has gone without a word, if the count bears that out.
func (c *confined) Explain(err error) error {
	c.Stop()
	switch {
	case !errors.Is(err, link.ErrClosed) || c.crash != "":
	case c.starved:
		return backend.ErrOutOfMemory
	case c.uncounted:
		return fmt.Errorf("%w, perhaps for want of memory: systemd has removed its cgroup, with the count of kills\n"+
			"if journalctl -k shows such a kill, raise limits.memory", err)
	}
	return c.instance.Explain(err)
}
