package capture

import (
	"errors"
	"net"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
)

const answerTTL = 60 // seconds

func (n *names) serveDNS(conn *net.UDPConn) {
	query := make([]byte, 4096)
	for {
		size, client, err := conn.ReadFromUDPAddrPort(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if reply := n.answer(query[:size]); reply != nil {
			_, _ = conn.WriteToUDPAddrPort(reply, client) // the client asks again
		}
	}
}

// answer returns the reply to a query, or nil for what is not one. Every name
// exists, so that a refusal happens at connect, where it can be explained.
func (n *names) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, Authoritative: true,
		RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	question, err := parser.Question()
	if err != nil {
		reply.RCode = dnsmessage.RCodeFormatError
	} else {
		reply.Questions = []dnsmessage.Question{question}
	}
	switch question.Type {
	case dnsmessage.TypeA:
		// Some resolvers vary the case of a name from one query to the next.
		name := strings.TrimSuffix(lowerASCII(question.Name.String()), ".")
		address := [4]byte{127, 0, 0, 1}
		if name != "localhost" && !strings.HasSuffix(name, ".localhost") {
			address = n.address(name)
		}
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: address},
		}}
	case dnsmessage.TypePTR:
		reply.RCode = dnsmessage.RCodeNameError
	default:
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

// lowerASCII leaves other bytes for the host side to judge as they are.
func lowerASCII(s string) string {
	lower := []byte(s)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
