package capture

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

func listen(network string, address netip.Addr, port uint16) (*net.TCPListener, error) {
	// Both ends are on this machine, so there is no dead peer to probe for.
	config := net.ListenConfig{KeepAlive: -1}
	// Multipath sockets do not support SO_ORIGINAL_DST on every kernel.
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), network, netip.AddrPortFrom(address, port).String())
	if err != nil {
		return nil, err
	}
	tcp, ok := listener.(*net.TCPListener)
	if !ok {
		return nil, fmt.Errorf("listen on %s: not TCP", address)
	}
	return tcp, nil
}
