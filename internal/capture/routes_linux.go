package capture

import (
	"encoding/binary"
	"fmt"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const loopbackIndex = 1

// selfAddress6 is from a private range, so that clients still prefer IPv4.
var selfAddress6 = [16]byte{0xfd, 0x70, 0x61, 0x64, 0x64, 0x6b, 15: 1}

// addRoutes brings loopback up and routes everything to it. Without a route,
// connect fails before any rule sees the packet. Without an address beside
// 127.0.0.1, some resolvers take the machine to be offline.
func addRoutes() (ipv6 bool, err error) {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return false, fmt.Errorf("open a routing socket: %w", err)
	}
	defer conn.Close()

	up := make([]byte, unix.SizeofIfInfomsg)
	binary.NativeEndian.PutUint32(up[4:], loopbackIndex)
	binary.NativeEndian.PutUint32(up[8:], unix.IFF_UP)  // flags
	binary.NativeEndian.PutUint32(up[12:], unix.IFF_UP) // the flags to change
	if err := request(conn, unix.RTM_SETLINK, up); err != nil {
		return false, fmt.Errorf("bring loopback up: %w", err)
	}
	if err := routeAll(conn, unix.AF_INET, selfAddress[:]); err != nil {
		return false, fmt.Errorf("route traffic to loopback: %w", err)
	}
	// On a host without IPv6, connecting to such an address fails inside too.
	return routeAll(conn, unix.AF_INET6, selfAddress6[:]) == nil, nil
}

func routeAll(conn *netlink.Conn, family byte, self []byte) error {
	index := binary.NativeEndian.AppendUint32(nil, loopbackIndex)
	address := append([]byte{family, byte(8 * len(self)), unix.IFA_F_NODAD, unix.RT_SCOPE_UNIVERSE}, index...)
	if err := request(conn, unix.RTM_NEWADDR, address, netlink.Attribute{Type: unix.IFA_LOCAL, Data: self}); err != nil {
		return err
	}
	return defaultRoute(conn, unix.RTM_NEWROUTE, family)
}

func dropRoutes(ipv6 bool) error {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := defaultRoute(conn, unix.RTM_DELROUTE, unix.AF_INET); err != nil || !ipv6 {
		return err
	}
	return defaultRoute(conn, unix.RTM_DELROUTE, unix.AF_INET6)
}

func defaultRoute(conn *netlink.Conn, change netlink.HeaderType, family byte) error {
	index := binary.NativeEndian.AppendUint32(nil, loopbackIndex)
	route := make([]byte, unix.SizeofRtMsg)
	route[0] = family
	copy(route[4:], []byte{unix.RT_TABLE_MAIN, unix.RTPROT_BOOT, unix.RT_SCOPE_LINK, unix.RTN_UNICAST})
	if family == unix.AF_INET6 {
		// IPv6 turns any other route through loopback into one that rejects.
		route[7] = unix.RTN_LOCAL
	}
	return request(conn, change, route, netlink.Attribute{Type: unix.RTA_OIF, Data: index})
}

func request(conn *netlink.Conn, kind netlink.HeaderType, body []byte, attributes ...netlink.Attribute) error {
	packed, err := netlink.MarshalAttributes(attributes)
	if err != nil {
		return err
	}
	flags := netlink.Request | netlink.Acknowledge
	if kind != unix.RTM_DELROUTE {
		flags |= netlink.Create
	}
	_, err = conn.Execute(netlink.Message{
		Header: netlink.Header{Type: kind, Flags: flags},
		Data:   append(body, packed...),
	})
	return err
}
