// Package intercept carries HTTP between a command and a server, one request at
// a time. It has each request judged, and masks secrets in each response.
package intercept

import (
	"errors"
	"net"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/secret"
)

const (
	// maxHead bounds the headers of one message, and its trailers.
	maxHead = 128 << 10
	// lastWords is how long a client has to take an answer before it is cut off.
	lastWords = 2 * time.Second
)

// Conn is one side of a connection. Close cuts it short, unless CloseWrite has
// ended it.
type Conn interface {
	net.Conn
	CloseWrite() error
}

// Field is one header.
type Field struct{ Name, Value string }

// Request is the head of a request, as the client wrote it.
type Request struct {
	Method string
	// Target is the path and the query, or "*".
	Target string
	// Hosts holds every authority that the request names. It is not empty.
	Hosts []string
	// Fields are the headers, but for Host. A Judge may change their values.
	Fields []Field
}

// Refusal is an answer of the gateway's own.
type Refusal struct {
	Status int
	// Body is plain text.
	Body string
}

// Judge makes the decisions. Its methods are called concurrently.
type Judge interface {
	// Request refuses a request, or returns the masker of its response, which
	// may be nil.
	Request(*Request) (*secret.Masker, *Refusal)
	// Malformed is told of a request that servers could read in different ways.
	Malformed(error) *Refusal
	// Failed is told of a response that did not come, or cannot be passed on.
	Failed(error) *Refusal
}

// UnmaskableError is a response in which a secret could pass unseen.
type UnmaskableError struct {
	// What may hold the server's own words.
	What string
}

func (e UnmaskableError) Error() string {
	return "its response has " + e.What + ", in which a secret cannot be masked"
}

// CheckLine holds a method and a target to what every server reads alike.
func CheckLine(method, target string) error {
	switch {
	case !isToken(method):
		return errors.New("its method is not a word")
	case strings.EqualFold(method, "CONNECT"):
		return errors.New("it asks for a tunnel")
	case !strings.HasPrefix(target, "/") && target != "*":
		return errors.New("its target is not a path")
	case strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r == 0x7f }):
		return errors.New("its target holds a space or a control character")
	}
	return nil
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// Overrides reports whether some servers take a header's value in place of the
// request's method, or of its path.
func Overrides(name string) (method, path bool) {
	switch strings.ReplaceAll(strings.ToLower(name), "_", "-") {
	case "x-http-method-override", "x-http-method", "x-method-override":
		return true, false
	case "x-original-url", "x-original-uri", "x-rewrite-url":
		return false, true
	}
	return false, false
}

// checkTrailer refuses what would change a request that has been judged, at a
// server that merges trailers into headers.
func checkTrailer(name string) error {
	if method, path := Overrides(name); method || path || isAny(name, "Host", "Content-Length", "Transfer-Encoding") {
		return errors.New("a trailer would change what the request means")
	}
	return nil
}

func isAny(name string, names ...string) bool {
	for _, other := range names {
		if strings.EqualFold(name, other) {
			return true
		}
	}
	return false
}
