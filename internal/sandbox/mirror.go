package sandbox

import (
	"context"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/disk"
)

// Mirror returns nil unless the sandbox has copies of the host's directories in place of the directories.
func (s *Sandbox) Mirror() backend.Mirrored {
	mirror, _ := s.instance.(backend.Mirrored)
	return mirror
}

// watchCopies runs a watch where the copies are.
func (s *Sandbox) watchCopies(watch disk.Watch, unlinked func() uint64) (used uint64, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-s.closed
		cancel()
	}()
	return s.Mirror().WatchDisk(ctx, backend.DiskWatch{
		Sources: watch.Dirs, Limit: watch.Limit, Unlinked: unlinked, Pause: watch.Pause, StartedOver: watch.StartedOver,
	})
}

// noteLoss follows the instance's Stop.
func (s *Sandbox) noteLoss() {
	if mirror := s.Mirror(); mirror != nil && mirror.Lost() != nil {
		s.fail(mirror.Lost())
		s.notify(mirror.Lost().Error())
	}
}
