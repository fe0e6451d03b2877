package sandbox

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/link"
)

const (
	// A listener's port is below those that the kernel hands out, and above those that programs usually ask for.
	firstPort, portCount = 29000, 1000
	portTries            = 20
	backlog              = 64
)

// listeners are the ports inside that lead to this process. mu also orders the requests that tell the guest of ports.
type listeners struct {
	mu sync.Mutex
	// relayed are the policy's ports, once they differ from those of the start.
	relayed *[]uint16
	// byPort is read without mu, which is held while the guest is waited for.
	byPort sync.Map
}

type listener struct {
	s       *Sandbox
	port    uint16
	waiting chan net.Conn

	mu     sync.Mutex
	closed bool
}

// Listen opens a port on the sandbox's loopback. Its connections come straight to this process: the host has no
// socket for them, so nothing else can connect, and the policy does not judge them. It closes with the sandbox.
func (s *Sandbox) Listen() (_ net.Listener, err error) {
	s.listeners.mu.Lock()
	defer s.listeners.mu.Unlock()
	for range portTries {
		l := &listener{s: s, port: uint16(firstPort + rand.N(portCount)), waiting: make(chan net.Conn, backlog)}
		if slices.Contains(s.relayedPorts(), l.port) {
			continue
		}
		s.listeners.byPort.Store(l.port, l)
		if err = s.client.RelayPorts(s.relayedPorts()); err == nil {
			return l, nil
		}
		s.listeners.byPort.Delete(l.port)
	}
	return nil, fmt.Errorf("cannot open a port in the sandbox: %w", err)
}

// relayedPorts needs the listeners' lock.
func (s *Sandbox) relayedPorts() []uint16 {
	wanted := s.listeners.relayed
	if wanted == nil {
		wanted = new(hostPorts(s.Policy().Network))
	}
	ports := map[uint16]bool{}
	for _, port := range *wanted {
		ports[port] = true
	}
	for port := range s.listeners.byPort.Range {
		ports[port.(uint16)] = true
	}
	return slices.Sorted(maps.Keys(ports))
}

// relay replaces the policy's ports, and keeps the listeners'.
func (s *Sandbox) relay(from, to []uint16) error {
	if slices.Equal(from, to) {
		return nil
	}
	s.listeners.mu.Lock()
	defer s.listeners.mu.Unlock()
	s.listeners.relayed = &to
	err := s.client.RelayPorts(s.relayedPorts())
	if err != nil {
		s.listeners.relayed = &from
	}
	return err
}

// deliver reports whether a listener has the port. It does not wait.
func (all *listeners) deliver(port uint16, conn link.Duplex) bool {
	found, ok := all.byPort.Load(port)
	if !ok {
		return false
	}
	l := found.(*listener)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.waiting) == backlog {
		_ = conn.Close()
	} else {
		l.waiting <- conn
	}
	return true
}

func (all *listeners) close() {
	for _, l := range all.byPort.Range {
		_ = l.(*listener).Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	if conn, open := <-l.waiting; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Addr is the address inside.
func (l *listener) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(l.port)}
}

// Close does not wait for the guest, which gives the port up when it is next told of ports.
func (l *listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.closed = true
		l.s.listeners.byPort.Delete(l.port)
		close(l.waiting)
		for conn := range l.waiting {
			_ = conn.Close()
		}
	}
	return nil
}
