package capture

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	maxRefusedPorts = 8
	resetAndAck     = 0x14
	// headersSize is as much of a packet as is needed to find its port.
	headersSize = 64
)

// refusals is a raw socket in which the kernel queues the resets that refuse a
// loopback connection. Nothing reads it until a command ends.
type refusals struct {
	fd int
	// logged says that the socket is that of logRefusals.
	logged bool
}

// watchRefusals returns nil if it may not: the ports only serve a hint.
func watchRefusals() *refusals {
	raw, err := bpf.Assemble([]bpf.Instruction{
		bpf.LoadAbsolute{Off: 12, Size: 1}, // the source address starts with 127
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 127, SkipFalse: 6},
		bpf.LoadMemShift{Off: 0},
		bpf.LoadIndirect{Off: 13, Size: 1}, // TCP flags
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: resetAndAck, SkipFalse: 3},
		bpf.LoadIndirect{Off: 4, Size: 4}, // only the answer to a SYN has sequence number 0
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
		bpf.RetConstant{Val: headersSize},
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
	return &refusals{fd: fd}
}

// Refused returns a few of the loopback ports on which a connection has been
// refused since the last call.
func (n *Network) Refused() []uint16 {
	if n.refusals == nil {
		return nil
	}
	var ports []uint16
	var buffer [512]byte
	// Bounded, because another command may be adding more all the while.
	for range 1024 {
		size, err := unix.Read(n.refusals.fd, buffer[:])
		if err != nil {
			break
		}
		packet := buffer[:size]
		if n.refusals.logged {
			packet = loggedPacket(packet)
		}
		if len(packet) == 0 || len(packet) < int(packet[0]&0xf)*4+2 {
			continue
		}
		port := binary.BigEndian.Uint16(packet[packet[0]&0xf*4:])
		if len(ports) < maxRefusedPorts && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}
