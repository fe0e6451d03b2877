package gateway

import (
	"bytes"
	"strings"
)

const httpRequest = "HTTP request"

// httpScanner reads the head of an HTTP/1 request, as leniently as any server.
type httpScanner struct {
	line []byte
	// pastMethod is set once the first word of the first line has ended.
	pastMethod bool
	seen       int
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\v' || b == '\f' }

func isTokenByte(b byte) bool {
	return b > ' ' && b <= '~' && strings.IndexByte(`"(),/:;<=>?@[\]{}`, b) < 0
}

func (h *httpScanner) next(in *inspector, b byte) *refusal {
	if in.protocol != protocolHTTP {
		return h.nextInFirstLine(in, b)
	}
	if h.seen++; h.seen > maxHead {
		return oversized(httpRequest)
	}
	if b == '\n' {
		return h.end(in)
	}
	h.line = append(h.line, b)
	return nil
}

// nextInFirstLine keeps no padding, so that none can push the line past its bound.
func (h *httpScanner) nextInFirstLine(in *inspector, b byte) *refusal {
	switch {
	case len(h.line) == 0 && (b == '\n' || isBlank(b)):
	case b == '\n':
		return h.end(in)
	case isBlank(b):
		if h.line[len(h.line)-1] != ' ' {
			h.line, h.pastMethod = append(h.line, ' '), true
		}
	case !h.pastMethod && !isTokenByte(b):
		in.done = true
	case len(h.line) < maxHead:
		h.line = append(h.line, b)
	default:
		_, target, _ := strings.Cut(string(h.line), " ")
		if _, _, absolute := splitAbsolute(target); absolute || strings.HasPrefix(target, "/") {
			in.protocol = protocolHTTP
			return oversized(httpRequest)
		}
		in.done = true
	}
	return nil
}

// end judges the current line. The end of the stream ends a line too, as it
// does for some servers.
func (h *httpScanner) end(in *inspector) *refusal {
	line := string(bytes.TrimSuffix(h.line, []byte("\r")))
	h.line = h.line[:0]
	switch {
	case in.protocol != protocolHTTP:
		return checkRequestLine(in, line)
	case line == "":
		in.done = true
		return nil
	case isBlank(line[0]) || strings.Contains(line, "\r"):
		// Servers disagree on where such a header starts and ends.
		return unreadable(httpRequest)
	}
	name, value, _ := strings.Cut(line, ":")
	if value = strings.TrimSpace(value); value != "" && strings.EqualFold(strings.TrimSpace(name), "host") {
		return in.check("HTTP Host", withoutPort(value))
	}
	return nil
}

func checkRequestLine(in *inspector, line string) *refusal {
	words := strings.Split(strings.TrimSuffix(line, " "), " ")
	if len(words) < 2 {
		in.done = true
		return nil
	}
	authority, _, named := splitAbsolute(words[1])
	if strings.EqualFold(words[0], "CONNECT") {
		authority, named = words[1], true
	}
	switch {
	case strings.HasPrefix(strings.ToUpper(words[len(words)-1]), "HTTP/") && len(words) > 2:
		in.protocol = protocolHTTP
	case len(words) == 2 && words[0] == "GET" && named:
		// HTTP/0.9 has no version and no headers.
		in.protocol, in.done = protocolHTTP, true
	default:
		in.done = true
		return nil
	}
	if named {
		return in.check("HTTP request target", withoutPort(authority))
	}
	return nil
}

// splitAbsolute splits a request target such as "http://host/path" around its
// authority. A user and password, which must never be shown, are dropped.
func splitAbsolute(target string) (authority, path string, ok bool) {
	scheme, rest, ok := strings.Cut(target, "://")
	if !ok || strings.ContainsAny(scheme, "/? ") {
		return "", "", false
	}
	authority = rest
	if i := strings.IndexAny(rest, `/?#\`); i >= 0 {
		authority, path = rest[:i], rest[i:]
	}
	return authority[strings.LastIndex(authority, "@")+1:], path, true
}

// withoutPort removes only a port of digits, so that nothing else can hide
// behind a colon.
func withoutPort(authority string) string {
	if host, ok := strings.CutSuffix(strings.TrimRight(authority, "0123456789"), ":"); ok {
		return host
	}
	return authority
}
