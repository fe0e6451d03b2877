package doctor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// Both names are pinned to the trial's own server, so nothing leaves the machine.
const (
	allowedHost = "allowed.test"
	deniedHost  = "denied.test"
)

const greeting = "HTTP/1.0 200 Doctor\r\n\r\n"

// server greets each request on loopback. It does without net/http, whose
// initialisation every start would pay for.
type server struct {
	net.Listener
	port     string
	accepted atomic.Int32
}

func listen() (*server, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot listen on the host's loopback: %w\nbring it up with sudo ip link set lo up", err)
	}
	s := &server{Listener: listener}
	_, s.port, _ = strings.Cut(listener.Addr().String(), ":")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.accepted.Add(1)
			go func() {
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(patience))
				if _, err := readHead(conn); err == nil {
					_, _ = io.WriteString(conn, greeting) // the client notices
				}
			}()
		}
	}()
	return s, nil
}

// readHead returns an HTTP message's first line, and discards its headers.
func readHead(conn io.Reader) (first string, err error) {
	lines := bufio.NewReader(io.LimitReader(conn, 8<<10))
	for {
		line, err := lines.ReadString('\n')
		if err != nil || line == "\r\n" {
			return first, err
		}
		if first == "" {
			first = strings.TrimSpace(line)
		}
	}
}

func (t *trial) checkAllow() Check {
	var err error
	if t.server, err = listen(); err != nil {
		return failed(err)
	}
	return verdict("an allowed host answers",
		control("reach an allowed host", t.inside("fetch", allowedHost+":"+t.server.port)))
}

// checkDeny has checkAllow as its control: it is the same server.
func (t *trial) checkDeny() Check {
	if t.server == nil || t.server.accepted.Load() == 0 {
		return failed(errors.New("a denial proves nothing while an allowed host is out of reach\nfix that first"))
	}
	before := t.server.accepted.Load()
	denied := refused("reach a host that no rule allows", t.inside("fetch", deniedHost+":"+t.server.port))
	recorded := len(t.box.Gateway().Denials()) > 0
	check := verdict("other hosts and the host's localhost are out of reach, and the denial is recorded", denied,
		refused("reach the host's localhost", t.inside("fetch", t.server.Addr().String())))
	switch {
	case t.server.accepted.Load() != before:
		return failed(errors.New("a connection that no rule allows reached the server"))
	case check.Status == OK && !recorded:
		return failed(errors.New("the gateway did not record a denial"))
	}
	return check
}

// fetch is the probe's side. It follows the proxy variables, as a program must
// where traffic is not captured.
func fetch(address string) error {
	proxy, proxied := strings.CutPrefix(os.Getenv("HTTPS_PROXY"), "http://")
	if proxied = proxied && !strings.HasPrefix(address, "127."); !proxied {
		proxy = address
	}
	conn, err := net.Dial("tcp", proxy)
	if err != nil {
		return err
	}
	defer conn.Close()
	ask := func(request, want string) error {
		if _, err := fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n\r\n", request, address); err != nil {
			return err
		}
		answer, err := readHead(conn)
		if err == nil && !strings.Contains(answer, want) {
			err = fmt.Errorf("the answer was %q", answer)
		}
		return err
	}
	if proxied {
		if err := ask("CONNECT "+address, " 200"); err != nil {
			return err
		}
	}
	return ask("GET /", strings.TrimSpace(greeting))
}
