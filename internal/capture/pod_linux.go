package capture

import (
	"encoding/binary"
	"fmt"
	"net"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// TakeDown takes down every interface but loopback, and with it its routes of both families.
// It needs CAP_NET_ADMIN. Some kernels accept the request and ignore it, so the caller checks.
func TakeDown() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("list the network interfaces: %w", err)
	}
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return fmt.Errorf("open a routing socket: %w", err)
	}
	defer conn.Close()
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback != 0 || i.Flags&net.FlagUp == 0 {
			continue
		}
		down := make([]byte, unix.SizeofIfInfomsg)
		binary.NativeEndian.PutUint32(down[4:], uint32(i.Index))
		binary.NativeEndian.PutUint32(down[12:], unix.IFF_UP) // the flags to change
		if err := request(conn, unix.RTM_SETLINK, down); err != nil {
			return fmt.Errorf("take down %q: %w", i.Name, err)
		}
	}
	return nil
}

// Proxy is Open for a network that something else keeps closed, and needs no capability. It answers
// no DNS query, so that a program which ignores the proxy fails at once, rather than hangs.
func Proxy(why error) (*Network, error) {
	listeners, err := listenAside(true)
	return &Network{Listeners: listeners, NoCapture: why}, err
}
