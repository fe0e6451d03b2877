package guest

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// rootQuery asks for the name servers of the root, and asks no server to look further.
const rootQuery = "\x70\x64\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00" + "\x00\x00\x02\x00\x01"

func probe(m *link.Probe) *link.Probed {
	probed := &link.Probed{Outcomes: make([]link.Outcome, len(m.Targets))}
	var all sync.WaitGroup
	for i, target := range m.Targets {
		all.Go(func() { probed.Outcomes[i] = outcomeOf(try(target, time.Duration(m.Wait)*time.Millisecond)) })
	}
	all.Wait()
	return probed
}

func try(target link.Target, wait time.Duration) error {
	if _, err := netip.ParseAddrPort(target.Address); err != nil || wait <= 0 {
		return unix.EINVAL
	}
	network := "tcp"
	if target.DNS {
		network = "udp"
	}
	conn, err := net.DialTimeout(network, target.Address, wait)
	if err != nil {
		return err
	}
	defer conn.Close()
	if !target.DNS {
		return nil
	}
	const tries = 3 // one lost packet is no proof
	for range tries {
		_ = conn.SetDeadline(time.Now().Add(wait / tries))
		if _, err = conn.Write([]byte(rootQuery)); err == nil {
			_, err = conn.Read(make([]byte, 512))
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

func outcomeOf(err error) link.Outcome {
	failure, _ := errors.AsType[net.Error](err)
	switch errno, _ := errors.AsType[unix.Errno](err); {
	case err == nil:
		return link.Answered
	case errno == unix.ECONNREFUSED, errno == unix.ECONNRESET:
		return link.Rejected
	case errno == unix.ENETUNREACH, errno == unix.EHOSTUNREACH, errno == unix.EPERM, errno == unix.EACCES,
		errno == unix.EADDRNOTAVAIL, errno == unix.EAFNOSUPPORT:
		return link.Unreachable
	case failure != nil && failure.Timeout():
		return link.Silent
	}
	return link.Untried
}
