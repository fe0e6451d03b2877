package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Network is the network of a namespace that has only a loopback interface.
type Network struct {
	// Listeners receive outbound connections: redirected ones, or, if NoCapture
	// is set, those of clients that follow the proxy variables.
	Listeners []*net.TCPListener
	// NoCapture says why the kernel would not redirect traffic.
	NoCapture error

	names    names
	refusals *refusals
	// rules stays open because closing it waits for the kernel's clean-up.
	rules interface{ CloseLasting() error }
}

// Open sets the network up. It needs CAP_NET_ADMIN.
func Open() (*Network, error) {
	n := &Network{}
	ipv6, err := addRoutes()
	if err != nil {
		return nil, err
	}
	// The namespace is the sandbox's own, so its servers may use port 80. Where
	// /proc/sys is read-only they cannot, and nothing else changes.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)

	dns, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: dnsPort})
	if err != nil {
		return nil, fmt.Errorf("serve DNS: %w", err)
	}
	go n.names.serveDNS(dns)

	if n.Listeners, err = listenAside(ipv6); err != nil {
		return nil, err
	}
	rules, noCapture := redirect(n.Port(), ipv6)
	n.rules, n.NoCapture = rules, noCapture
	if n.NoCapture != nil {
		// So that a program which ignores the proxy fails, rather than hangs.
		if err := dropRoutes(ipv6); err != nil {
			return nil, fmt.Errorf("remove the default route: %w", err)
		}
	}
	if n.refusals = watchRefusals(); n.refusals == nil && n.NoCapture == nil {
		n.refusals = logRefusals(rules)
	}
	return n, nil
}

// Port is the port of the Listeners.
func (n *Network) Port() uint16 { return portOf(n.Listeners[0]) }

func portOf(listener *net.TCPListener) uint16 {
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.AddrPort().Port()
}

// listenAside takes a port above those that Linux hands out. Any of those may be the port of
// a server on the host, which host_ports would need to open in here.
func listenAside(ipv6 bool) ([]*net.TCPListener, error) {
	const first, count = 61000, 65536 - 61000
	listeners, err := ListenLoopback(first+rand.N[uint16](count), ipv6)
	if errors.Is(err, unix.EADDRINUSE) {
		return ListenLoopback(0, ipv6)
	}
	return listeners, err
}

// ListenLoopback listens on 127.0.0.1 and, where there is IPv6, on ::1.
func ListenLoopback(port uint16, ipv6 bool) ([]*net.TCPListener, error) {
	first, err := listen("tcp4", netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	if err != nil {
		return nil, err
	}
	listeners := []*net.TCPListener{first}
	if !ipv6 {
		return listeners, nil
	}
	second, err := listen("tcp6", netip.IPv6Loopback(), portOf(first))
	if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL) {
		return listeners, nil
	}
	if err != nil {
		return nil, errors.Join(err, first.Close())
	}
	return append(listeners, second), nil
}

// Destination returns where a redirected connection was going.
func (n *Network) Destination(fd int) (host string, port uint16, err error) {
	family, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil {
		return "", 0, err
	}
	level, start, end := unix.SOL_IPV6, 8, 24
	if family == unix.AF_INET {
		level, start, end = unix.SOL_IP, 4, 8
	}
	var sockaddr [unix.SizeofSockaddrInet6]byte
	size := uint32(len(sockaddr))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), uintptr(level), unix.SO_ORIGINAL_DST,
		uintptr(unsafe.Pointer(&sockaddr)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return "", 0, errno
	}
	address, _ := netip.AddrFromSlice(sockaddr[start:end])
	if address.IsLoopback() {
		return "", 0, errors.New("the connection was made to the listener itself")
	}
	return n.names.host(address), binary.BigEndian.Uint16(sockaddr[2:]), nil
}
