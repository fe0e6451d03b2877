package capture

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const maxRefusedPorts = 8

// refusals is a raw socket in which the kernel queues the resets that refuse a
// loopback connection. Nothing reads it until a command ends.
type refusals struct{ fd int }

// watchRefusals returns nil if it may not: the ports only serve a hint.
func watchRefusals() *refusals {
	const resetAndAck = 0x14
	raw, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: 12, Size: 1}, // the source address starts with 127
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 127, SkipFalse: 6},
		bpf.LoadMemShift{Off: 0},
		bpf.LoadIndirect{Off: 13, Size: 1}, // TCP flags
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: resetAndAck, SkipFalse: 3},
		bpf.LoadIndirect{Off: 4, Size: 4}, // only the answer to a SYN has sequence number 0
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
		bpf.RetConstant{Val: 64},
		bpf.RetConstant{Val: 0},
	})
	if err != nil {
		return nil
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
	if err != nil {
		return nil
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	if err := unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program); err != nil {
		_ = unix.Close(fd)
		return nil
	}
	return &refusals{fd}
}

// Refused returns a few of the loopback ports on which a connection has been
// refused since the last call.
func (n *Network) Refused() []uint16 {
	if n.refusals == nil {
		return nil
	}
	var ports []uint16
	var packet [64]byte
	// Bounded, because another command may be adding more all the while.
	for range 1024 {
		size, err := unix.Read(n.refusals.fd, packet[:])
		tcp := int(packet[0]&0xf) * 4
		if err != nil || size < tcp+2 {
			break
		}
		port := binary.BigEndian.Uint16(packet[tcp:])
		if len(ports) < maxRefusedPorts && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}
