package sandbox

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/disk"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// ErrDiskLimit reports that limits.disk has ended the sandbox.
var ErrDiskLimit = errors.New("the sandbox was ended, and nothing was deleted")

// boundTmpfs gives each memory file system a size of at most the limit.
func boundTmpfs(p *plan.Plan, limit policy.Size) {
	if limit == 0 {
		return
	}
	const shm = "/dev/shm"
	if !slices.ContainsFunc(p.Mounts, func(m plan.Mount) bool { return m.Path == shm }) {
		p.Mounts = slices.Insert(p.Mounts, 0, plan.Mount{Kind: plan.Tmpfs, Path: shm})
	}
	for i, m := range p.Mounts {
		if m.Kind == plan.Tmpfs && (m.Size == 0 || m.Size > uint64(limit)) {
			p.Mounts[i].Size = uint64(limit)
		}
	}
}

// watchDisk ends the sandbox if it keeps too much in Paddock's state directory: its home,
// a private workspace and volumes. start is before the first command.
func (s *Sandbox) watchDisk(start time.Time) {
	limit := s.view.Effective.Limits.Disk
	rule := fmt.Sprintf("the disk limit of %s (%s)", limit.Value, limit.Origin)
	state, _ := filepath.EvalSymlinks(s.config.Dirs.State)
	watch, request := disk.Watch{Limit: uint64(limit.Value), Start: start, Pause: s.pauseForScan}, &link.FindUnlinked{}
	for _, m := range s.view.Plan.Mounts {
		if m.Kind == plan.Bind && m.Writable && (m.Private || state != "" && hostpath.Within(m.Source, state)) {
			watch.Dirs, request.Under = append(watch.Dirs, m.Source), append(request.Under, m.Path)
		} else {
			request.Except = append(request.Except, m.Path)
		}
	}
	unlinked := func() uint64 {
		bytes, _ := s.client.FindUnlinked(request) // a guest that has gone holds none
		return min(bytes, math.MaxInt64)
	}
	run := func() (uint64, error) { return watch.Run(s.closed) }
	if s.Mirror() != nil {
		run = func() (uint64, error) { return s.watchCopies(watch, unlinked) }
	} else if serving, ok := s.instance.(backend.Serving); ok {
		watch.Unlinked = func() (uint64, error) { return serving.FindUnlinked(request) }
	} else {
		watch.Unlinked, watch.Again = disk.Ask(unlinked, s.closed)
	}
	watch.StartedOver = func(used uint64) {
		s.notify(fmt.Sprintf("the sandbox's private files already take %s, which is over %s\n"+
			"delete some from inside, or raise it with %s; the sandbox ends if they grow", policy.Size(used), rule, s.raise("disk")))
	}
	used, err := run()
	switch {
	case err != nil:
		err = fmt.Errorf("%s cannot be kept, since %w: %w\nremove the limit to start it and repair that", rule, err, ErrDiskLimit)
	case used > 0:
		err = fmt.Errorf("its private files took %s, over %s: %w\nraise it with %s, or start it again and delete some",
			policy.Size(used), rule, ErrDiskLimit, s.raise("disk"))
	default:
		return
	}
	s.abort(err)
}
