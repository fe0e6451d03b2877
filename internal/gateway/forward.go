package gateway

import (
	"errors"
	"io"
	"strconv"
	"strings"
)

// chunked stands for the length of a body that comes in chunks.
const chunked = -1

// forward judges a proxy client's plain HTTP request, and carries it out.
func (s *session) forward(request head, authority string) *refusal {
	host, port, ok := splitAuthority(authority)
	if !ok {
		host, port, ok = splitAuthority(authority + ":80")
	}
	length, framed := bodyLength(request)
	if !ok || !framed {
		return badProxyRequest()
	}
	if r := s.decide(host, port); r != nil {
		return r
	}
	if r := s.checkHost(&request, authority); r != nil {
		return r
	}
	if r := s.judgeSingle(&request); r != nil {
		return r
	}
	server, r := s.dial()
	if r != nil {
		return s.askProxy(request, length, r)
	}
	return s.exchange(server, request, length, nil)
}

// checkHost judges a request's Host, and supplies one that is missing.
func (s *session) checkHost(request *head, authority string) *refusal {
	hosts := request.values("Host")
	for _, value := range hosts {
		if r := s.checkName("HTTP Host", withoutPort(value)); r != nil {
			return r
		}
	}
	if len(hosts) == 0 {
		request.headers = append(request.headers, "Host: "+authority)
	}
	return nil
}

// exchange carries one request to its server, which is the proxy via if that is
// set. A client's next request may be for another host, so both sides are told to
// close after this one, and nothing past its body is passed on unless the server
// switches protocols.
func (s *session) exchange(server *end, request head, length int64, via *proxyServer) *refusal {
	s.record(nil)
	upgrade := len(request.values("Upgrade")) > 0
	connection := "Connection: close"
	if upgrade {
		connection = "Connection: Upgrade"
	}
	request.remove("Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization")
	request.headers = append(request.headers, connection)
	if via != nil {
		via.authorize(&request)
	}

	switched := make(chan bool, 1)
	return s.relay(s.client, server, func() error {
		if err := request.write(server); err != nil {
			return err
		}
		if err := copyBody(server, s.client, length); err != nil {
			return err
		}
		if upgrade && <-switched {
			return pump(server, s.client)
		}
		_, err := io.Copy(io.Discard, s.client)
		return err
	}, func() error {
		status, err := copyResponseHeads(s.client, server, via)
		switched <- status == 101
		if r, ok := errors.AsType[*refusal](err); ok {
			s.g.failures.add(Decision{Target: s.decision.Target, Verdict: r.Verdict})
			_, err = s.client.Write(s.httpReply(r))
			return err
		}
		if err != nil {
			return err
		}
		return pump(s.client, server)
	})
}

// bodyLength refuses any framing that the server might read differently.
func bodyLength(request head) (length int64, ok bool) {
	lengths, encodings := request.values("Content-Length"), request.values("Transfer-Encoding")
	switch {
	case len(lengths)+len(encodings) > 1:
		return 0, false
	case len(encodings) == 1:
		return chunked, strings.EqualFold(encodings[0], "chunked") && strings.HasSuffix(request.start, "HTTP/1.1")
	case len(lengths) == 1:
		n, err := strconv.ParseUint(lengths[0], 10, 63)
		return int64(n), err == nil
	}
	return 0, true
}

func copyBody(dst, src *end, length int64) error {
	if length != chunked {
		_, err := io.CopyN(dst, src, length)
		return err
	}
	for {
		line, err := src.readLine(4096)
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(line, ";")
		digits = strings.TrimSpace(digits)
		size, err := strconv.ParseUint(digits, 16, 63)
		if err != nil {
			return errMalformed
		}
		if size == 0 {
			last := head{start: "0"}
			if last.headers, err = readHeaders(src); err != nil {
				return err
			}
			return last.write(dst)
		}
		if _, err := io.WriteString(dst, digits+"\r\n"); err != nil {
			return err
		}
		if _, err := io.CopyN(dst, src, int64(size)); err != nil {
			return err
		}
		if rest, err := src.readLine(1); err != nil || rest != "" {
			return errMalformed
		}
		if _, err := io.WriteString(dst, "\r\n"); err != nil {
			return err
		}
	}
}

// copyResponseHeads passes on interim responses and the head of the final one,
// whose status it returns.
func copyResponseHeads(dst, src *end, via *proxyServer) (int, error) {
	for {
		response, err := readHead(src)
		if err != nil {
			return 0, err
		}
		if via != nil {
			if r := via.ownError(response); r != nil {
				return 0, r
			}
		}
		status := response.status()
		if status/100 != 1 {
			response.remove("Connection", "Keep-Alive")
			response.headers = append(response.headers, "Connection: close")
		}
		if err := response.write(dst); err != nil || status/100 != 1 || status == 101 {
			return status, err
		}
	}
}
