// Package capture is the sandbox's network. It answers every DNS query with a
// stand-in address, and hands each outbound TCP connection over with its name.
// It decides nothing: the host side does.
package capture

import (
	"encoding/binary"
	"net/netip"
	"sync"
)

// Stand-in addresses come from 198.18.0.0/15, which is reserved for benchmarks
// and so never a real destination. The sandbox's own address is the first.
const (
	firstStandIn = 198<<24 | 18<<16 | 2
	standIns     = 1<<17 - 3
)

var selfAddress = [4]byte{198, 18, 0, 1}

// names maps names to stand-in addresses and back. When all are taken, the
// oldest is used again.
type names struct {
	mu     sync.Mutex
	slots  []string
	slotOf map[string]int
	oldest int
}

func (n *names) address(name string) [4]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	slot, known := n.slotOf[name]
	if !known {
		if n.slotOf == nil {
			n.slotOf = map[string]int{}
		}
		if slot = len(n.slots); slot < standIns {
			n.slots = append(n.slots, name)
		} else {
			slot, n.oldest = n.oldest, (n.oldest+1)%standIns
			delete(n.slotOf, n.slots[slot])
			n.slots[slot] = name
		}
		n.slotOf[name] = slot
	}
	var address [4]byte
	binary.BigEndian.PutUint32(address[:], uint32(firstStandIn+slot))
	return address
}

// host returns the name that an address stands for, or else the address.
func (n *names) host(address netip.Addr) string {
	if address.Is4() {
		slot := int64(binary.BigEndian.Uint32(address.AsSlice())) - firstStandIn
		n.mu.Lock()
		defer n.mu.Unlock()
		if slot >= 0 && slot < int64(len(n.slots)) {
			return n.slots[slot]
		}
	}
	return address.String()
}
