package gateway

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
)

// The parts of SOCKS5 (RFC 1928 and 1929) that the gateway speaks, as a server
// to the sandbox and as a client to an upstream proxy.
const (
	socksVersion = 5
	socksConnect = 1

	socksNoAuth   = 0
	socksPassword = 2
	socksNoMethod = 0xff

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksGranted     = 0
	socksForbidden   = 2
	socksUnreachable = 4
	socksUnsupported = 7
)

var errNotSOCKS = errors.New("malformed SOCKS5")

func (s *session) serveSOCKS() {
	if _, err := readBytes(s.client, 1); err != nil {
		return
	}
	methods, err := readCounted(s.client)
	if err != nil {
		return
	}
	if !slices.Contains(methods, socksNoAuth) {
		s.record(badProxyRequest())
		s.farewell([]byte{socksVersion, socksNoMethod})
		return
	}
	if _, err := s.client.Write([]byte{socksVersion, socksNoAuth}); err != nil {
		return
	}
	reply := func(code byte) []byte { return socksMessage(code, "0.0.0.0", 0) }
	command, host, port, err := readSOCKSMessage(s.client)
	if err != nil || command != socksConnect {
		s.record(badProxyRequest())
		s.farewell(reply(socksUnsupported))
		return
	}
	server, r := s.open(host, port)
	if r != nil {
		s.record(r)
		if r.failed {
			s.farewell(reply(socksUnreachable))
		} else {
			s.farewell(reply(socksForbidden))
		}
		return
	}
	_, _ = s.client.Write(reply(socksGranted)) // If the client has gone, the tunnel finds that out.
	s.tunnel(server)
}

func (p *proxyServer) requestSOCKS(conn io.ReadWriter, host string, port uint16) error {
	exchange := func(message []byte) (byte, error) {
		if _, err := conn.Write(message); err != nil {
			return 0, err
		}
		answer, err := readBytes(conn, 2)
		return answer[1], err
	}
	greeting := []byte{socksVersion, 1, socksNoAuth}
	if p.login != nil {
		greeting = []byte{socksVersion, 2, socksNoAuth, socksPassword}
	}
	method, err := exchange(greeting)
	switch {
	case err != nil:
		return err
	case method == socksPassword && p.login != nil:
		status, err := exchange(appendCounted(appendCounted([]byte{1}, p.login.user), p.login.password))
		if err != nil {
			return err
		}
		if status != 0 {
			return p.badLogin()
		}
	case method == socksNoMethod:
		return p.badLogin()
	case method != socksNoAuth:
		return errNotSOCKS
	}
	if _, err := conn.Write(socksMessage(socksConnect, host, port)); err != nil {
		return err
	}
	code, _, _, err := readSOCKSMessage(conn)
	if err == nil && code != socksGranted {
		return p.refused(fmt.Sprintf("SOCKS code %d", code))
	}
	return err
}

// socksMessage encodes a request or a reply, which differ only in what code means.
func socksMessage(code byte, host string, port uint16) []byte {
	message := []byte{socksVersion, code, 0}
	switch addr, err := netip.ParseAddr(host); {
	case err != nil:
		message = appendCounted(append(message, socksName), host)
	case addr.Is4():
		message = append(append(message, socksIPv4), addr.AsSlice()...)
	default:
		message = append(append(message, socksIPv6), addr.AsSlice()...)
	}
	return binary.BigEndian.AppendUint16(message, port)
}

func readSOCKSMessage(from io.Reader) (code byte, host string, port uint16, err error) {
	header, err := readBytes(from, 4)
	if err != nil {
		return 0, "", 0, err
	}
	var raw []byte
	switch kind := header[3]; {
	case header[0] != socksVersion:
		err = errNotSOCKS
	case kind == socksName:
		raw, err = readCounted(from)
	case kind == socksIPv4:
		raw, err = readBytes(from, 4)
	case kind == socksIPv6:
		raw, err = readBytes(from, 16)
	default:
		err = errNotSOCKS
	}
	if err != nil {
		return 0, "", 0, err
	}
	host = string(raw)
	if addr, ok := netip.AddrFromSlice(raw); ok && header[3] != socksName {
		host = addr.String()
	}
	raw, err = readBytes(from, 2)
	return header[1], host, binary.BigEndian.Uint16(raw), err
}

// readBytes returns size bytes even with an error.
func readBytes(from io.Reader, size int) ([]byte, error) {
	b := make([]byte, size)
	_, err := io.ReadFull(from, b)
	return b, err
}

func readCounted(from io.Reader) ([]byte, error) {
	size, err := readBytes(from, 1)
	if err != nil {
		return nil, err
	}
	return readBytes(from, int(size[0]))
}

func appendCounted(b []byte, s string) []byte {
	return append(append(b, byte(len(s))), s...)
}
