package guest

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/capture"
	"github.com/paddock/paddock/internal/link"
)

const dialTimeout = 10 * time.Second

// relay hands the host each connection that route can name. The bytes then
// flow between the command and the host side without passing through here.
func (g *guest) relay(listener net.Listener, route func(net.Conn) (link.Connect, error)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors or memory, for now
			continue
		}
		m, err := route(conn)
		if file, ok := conn.(syscall.Conn); ok && err == nil {
			_ = g.conn.Send(0, &m, file) // the main loop sees a broken link
		}
		_ = conn.Close()
	}
}

func always(m link.Connect) func(net.Conn) (link.Connect, error) {
	return func(net.Conn) (link.Connect, error) { return m, nil }
}

func (g *guest) relayOutbound() {
	route := func(conn net.Conn) (link.Connect, error) {
		tcp, _ := conn.(*net.TCPConn)
		host, port, err := g.network.Destination(tcp)
		return link.Connect{Route: link.Captured, Host: host, Port: port}, err
	}
	if g.network.NoCapture != nil {
		route = always(link.Connect{Route: link.Proxied})
	}
	for _, listener := range g.network.Listeners {
		go g.relay(listener, route)
	}
}

func (g *guest) relayPorts(ports []uint16) error {
	for _, port := range ports {
		listeners, err := capture.ListenLoopback(port, true)
		if err != nil {
			return fmt.Errorf("relay the host's port %d: %w", port, err)
		}
		for _, listener := range listeners {
			go g.relay(listener, always(link.Connect{Route: link.HostPort, Port: port}))
		}
	}
	return nil
}

func (g *guest) relaySockets(paths []string) error {
	for i, path := range paths {
		listener, err := net.Listen("unix", path)
		if err != nil {
			return fmt.Errorf("relay a host socket: %w", err)
		}
		go g.relay(listener, always(link.Connect{Route: link.Socket, Port: uint16(i)}))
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
		_ = answer(g.conn, id, fmt.Errorf("nothing in the sandbox answers on port %d", port))
		return
	}
	defer conn.Close()
	file, _ := conn.(syscall.Conn)
	_ = g.conn.Send(id, &link.Done{}, file)
}
