package disk

import (
	"sync/atomic"
	"time"
)

// answerWait is how long a scan waits for the guest.
const answerWait = 50 * time.Millisecond

// Ask returns a Watch's Unlinked and Again for a guest that may be slow, and must not hold
// up the watch. A scan that has waited in vain goes on with the last answer. If the late
// one is higher, it calls for another scan.
func Ask(guest func() uint64, stop <-chan struct{}) (unlinked func() (uint64, error), again <-chan struct{}) {
	var last atomic.Uint64
	asked, answered, grown := make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	go func() {
		for {
			select {
			case <-stop:
				return
			case <-asked:
			}
			if bytes := guest(); last.Swap(bytes) < bytes {
				raise(grown)
			}
			raise(answered)
		}
	}()
	return func() (uint64, error) {
		lower(answered)
		raise(asked)
		select {
		case <-answered:
		case <-time.After(answerWait):
		}
		lower(grown)
		return last.Load(), nil
	}, grown
}

func raise(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

func lower(flag <-chan struct{}) {
	select {
	case <-flag:
	default:
	}
}
