package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/capture"
	"github.com/paddock/paddock/internal/link"
)

const dialTimeout = 10 * time.Second

// listener is a *net.TCPListener or a *net.UnixListener.
type listener interface {
	File() (*os.File, error)
	Close() error
}

// relay hands the host each connection to one listener. The bytes then flow
// between the command and the host side without passing through here.
type relay struct {
	listener listener
	file     *os.File
	// hostPort is the port that it relays, or 0 for any other listener.
	hostPort uint16
	raw      syscall.RawConn
	route    func(fd int) (link.Connect, error)
	// mu is held from a connection's accept until it has been sent.
	mu sync.Mutex
}

func (g *guest) relay(l listener, hostPort uint16, route func(fd int) (link.Connect, error)) error {
	file, err := l.File()
	if err != nil {
		return err
	}
	r := &relay{listener: l, file: file, hostPort: hostPort, route: route}
	if r.raw, err = file.SyscallConn(); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.relays = append(g.relays, r)
	go r.raw.Read(func(fd uintptr) bool { //nolint:errcheck // it ends when the file is closed
		for !r.handOver(g.conn, int(fd)) {
			time.Sleep(10 * time.Millisecond) // a flood, or no descriptors for now
		}
		return false
	})
	return nil
}

// handOver sends the connections that are waiting, and reports whether it got all.
func (r *relay) handOver(conn link.Conn, listening int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range unix.SOMAXCONN {
		fd, _, err := unix.Accept4(listening, unix.SOCK_CLOEXEC)
		if err != nil {
			return errors.Is(err, unix.EAGAIN)
		}
		file := os.NewFile(uintptr(fd), "connection")
		if m, err := r.route(fd); err == nil {
			_ = conn.Send(0, &m, file) // the main loop sees a broken link
		}
		_ = file.Close()
	}
	return false
}

// settle finishes a command's business with the network before its end is
// reported. It may have connected, written and exited before anything accepted.
func (g *guest) settle() (refused []uint16) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.relays {
		_ = r.raw.Control(func(fd uintptr) { r.handOver(g.conn, int(fd)) })
	}
	return g.network.Refused()
}

func always(m link.Connect) func(int) (link.Connect, error) {
	return func(int) (link.Connect, error) { return m, nil }
}

func (g *guest) relayOutbound() error {
	route := func(fd int) (link.Connect, error) {
		host, port, err := g.network.Destination(fd)
		return link.Connect{Route: link.Captured, Host: host, Port: port}, err
	}
	if g.network.NoCapture != nil {
		route = always(link.Connect{Route: link.Proxied})
	}
	for _, listener := range g.network.Listeners {
		if err := g.relay(listener, 0, route); err != nil {
			return fmt.Errorf("relay connections: %w", err)
		}
	}
	return nil
}

// relayPorts relays exactly these of the host's ports, or else changes nothing.
func (g *guest) relayPorts(ports []uint16) error {
	before := map[uint16]bool{}
	for _, r := range g.relays {
		before[r.hostPort] = true
	}
	for _, port := range ports {
		if before[port] {
			continue
		}
		listeners, err := capture.ListenLoopback(port, true)
		for _, listener := range listeners {
			err = errors.Join(err, g.relay(listener, port, always(link.Connect{Route: link.HostPort, Port: port})))
		}
		if err != nil {
			g.keepPorts(func(port uint16) bool { return before[port] })
			return fmt.Errorf("relay the host's port %d: %w", port, err)
		}
	}
	g.keepPorts(func(port uint16) bool { return slices.Contains(ports, port) })
	return nil
}

func (g *guest) keepPorts(keep func(uint16) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.relays = slices.DeleteFunc(g.relays, func(r *relay) bool {
		if r.hostPort == 0 || keep(r.hostPort) {
			return false
		}
		_, _ = r.listener.Close(), r.file.Close()
		return true
	})
}

func (g *guest) relaySockets(paths []string) error {
	for i, path := range paths {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err == nil {
			err = g.relay(listener, 0, always(link.Connect{Route: link.Socket, Port: uint16(i)}))
		}
		if err != nil {
			return fmt.Errorf("relay a host socket: %w", err)
		}
	}
	return nil
}

// dial tries both loopback addresses: a server on "localhost" may have either.
func (g *guest) dial(id uint32, port uint16) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	service := strconv.Itoa(int(port))
	// IPv6 first, because a refusal over IPv4 would count as a command's own.
	conn, err := dialer.Dial("tcp6", net.JoinHostPort("::1", service))
	if err != nil {
		conn, err = dialer.Dial("tcp4", net.JoinHostPort("127.0.0.1", service))
	}
	if err != nil {
		_ = link.Answer(g.conn, id, fmt.Errorf("nothing in the sandbox answers on port %d", port))
		return
	}
	defer conn.Close()
	file, _ := conn.(syscall.Conn)
	_ = g.conn.Send(id, &link.Done{}, file)
}
