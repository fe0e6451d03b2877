package capture

import (
	"encoding/binary"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// From linux/netfilter/nfnetlink_log.h.
const (
	logConfig     = 1 // NFULNL_MSG_CONFIG
	logCommand    = 1 // NFULA_CFG_CMD
	logBind       = 1 // NFULNL_CFG_CMD_BIND
	logMode       = 2 // NFULA_CFG_MODE
	logCopyPacket = 2 // NFULNL_COPY_PACKET
	logPayload    = 9 // NFULA_PAYLOAD

	logGroup = 1
	// logHeaders is the size of a netlink header and of netfilter's.
	logHeaders = unix.NLMSG_HDRLEN + 4
)

// logRefusals is watchRefusals without CAP_NET_RAW, as in a container: a rule logs the
// same packets to a netlink socket. It returns nil if the kernel cannot.
func logRefusals(rules *nftables.Conn) *refusals {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_NO_ENOBUFS, 1) // a full queue is no error
	if bindLog(fd) != nil || addLogRule(rules) != nil {
		_ = unix.Close(fd)
		return nil
	}
	return &refusals{fd: fd, logged: true}
}

func bindLog(fd int) error {
	attributes, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: logCommand, Data: []byte{logBind}},
		{Type: logMode, Data: append(binary.BigEndian.AppendUint32(nil, headersSize), logCopyPacket, 0)},
	})
	if err != nil {
		return err
	}
	request, err := netlink.Message{
		Header: netlink.Header{Length: uint32(logHeaders + len(attributes)), Type: unix.NFNL_SUBSYS_ULOG<<8 | logConfig, Flags: netlink.Request},
		Data:   slices.Concat([]byte{unix.AF_UNSPEC, unix.NFNETLINK_V0}, bigEndian(logGroup), attributes),
	}.MarshalBinary()
	if err != nil {
		return err
	}
	return unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
}

func addLogRule(rules *nftables.Conn) error {
	has := func(base expr.PayloadBase, offset uint32, value ...byte) []expr.Any {
		return []expr.Any{
			&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(value))},
			&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value},
		}
	}
	table := &nftables.Table{Family: nftables.TableFamilyIPv4, Name: "paddock"}
	chain := rules.AddChain(&nftables.Chain{
		Name: "refusals", Table: table, Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityFilter,
	})
	rules.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: slices.Concat(
		protocol(unix.IPPROTO_TCP),
		has(expr.PayloadBaseTransportHeader, 13, resetAndAck),
		has(expr.PayloadBaseTransportHeader, 4, 0, 0, 0, 0),
		has(expr.PayloadBaseNetworkHeader, 12, 127),
		[]expr.Any{&expr.Log{Key: 1<<unix.NFTA_LOG_GROUP | 1<<unix.NFTA_LOG_QTHRESHOLD, Group: logGroup, QThreshold: 1}},
	)})
	return rules.Flush()
}

// loggedPacket returns the packet in a message of the log's, or nothing.
func loggedPacket(message []byte) []byte {
	if len(message) < logHeaders {
		return nil
	}
	attributes, _ := netlink.UnmarshalAttributes(message[logHeaders:]) // an error's message has none
	for _, attribute := range attributes {
		if attribute.Type == logPayload {
			return attribute.Data
		}
	}
	return nil
}
