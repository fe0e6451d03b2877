//go:build !linux

package guard

import "time"

// notifier is never made on this system, where the guard polls.
type notifier struct{}

func newNotifier() *notifier { return nil }

func (*notifier) watch(map[string]*interest) (fresh, all bool) { return false, false }
func (*notifier) wait(time.Duration) error                     { return nil }
func (*notifier) drain() ([]event, error)                      { return nil, nil }
func (*notifier) interrupt()                                   {}
func (*notifier) close()                                       {}
