package homecopy

import (
	"errors"
	"syscall"

	"github.com/paddock/paddock/internal/hostpath"
)

// ErrOtherSource says that the copy is lent from another of the user's files.
var ErrOtherSource = errors.New("a run in this workspace is using a copy of another file in its place")

func (c Config) sharedPrefix() string { return c.SharedDir + "/" + digest(c.Name+"\x00"+c.Source) }

// claim keeps two accounts from sharing one copy. What a crashed run has left
// goes back to that run's file, and the round starts again.
func (r *round) claim() error {
	if r.record.Source == nil || *r.record.Source == r.Source {
		return nil
	}
	if err := hostpath.Flock(int(r.users.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return ErrOtherSource
	} else if err != nil {
		return err
	}
	defer hostpath.Flock(int(r.users.Fd()), syscall.LOCK_UN) //nolint:errcheck // closing it unlocks too
	config := r.Config
	config.Source = *r.record.Source
	crashed := &round{Copy: &Copy{Config: config, home: r.home, statePath: r.statePath, sharedPath: config.sharedPrefix()}}
	if err := crashed.read(settled); err != nil {
		return err
	}
	if err := crashed.returnTokens(); err != nil {
		return err
	}
	crashed.carryStandIn()
	if err := crashed.takeBack(); err != nil {
		return err
	}
	return errChanged
}
