package capture

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

const dnsPort = 53

// redirect sends to port all TCP that would leave the sandbox, and to the local
// resolver all DNS, whichever server a program has chosen.
func redirect(port uint16, ipv6 bool) (*nftables.Conn, error) {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return nil, err
	}
	add := func(family nftables.TableFamily, rules ...[]expr.Any) {
		table := conn.AddTable(&nftables.Table{Family: family, Name: "paddock"})
		chain := conn.AddChain(&nftables.Chain{
			Name: "capture", Table: table, Type: nftables.ChainTypeNAT,
			Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityNATDest,
		})
		for _, rule := range rules {
			conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
		}
	}
	// The destination address lies at offset 16 in IPv4, and 24 in IPv6.
	outbound := slices.Concat(notTo(16, []byte{127}), notTo(16, selfAddress[:]))
	toDNS := []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: bigEndian(dnsPort)},
	}
	add(nftables.TableFamilyIPv4,
		slices.Concat(outbound, protocol(unix.IPPROTO_TCP), sendTo(port)),
		slices.Concat(outbound, protocol(unix.IPPROTO_UDP), toDNS, sendTo(dnsPort)))
	if ipv6 {
		add(nftables.TableFamilyIPv6, slices.Concat(
			notTo(24, netip.IPv6Loopback().AsSlice()), notTo(24, selfAddress6[:]),
			protocol(unix.IPPROTO_TCP), sendTo(port)))
	}
	err = conn.Flush()
	if err != nil && ipv6 {
		// A kernel may translate IPv4 alone. A failed batch has changed nothing.
		_ = conn.CloseLasting()
		return redirect(port, false)
	}
	return conn, err
}

func notTo(offset uint32, prefix []byte) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: uint32(len(prefix))},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: prefix},
	}
}

func protocol(number byte) []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{number}},
	}
}

func sendTo(port uint16) []expr.Any {
	return []expr.Any{&expr.Immediate{Register: 1, Data: bigEndian(port)}, &expr.Redir{RegisterProtoMin: 1}}
}

func bigEndian(port uint16) []byte { return binary.BigEndian.AppendUint16(nil, port) }
