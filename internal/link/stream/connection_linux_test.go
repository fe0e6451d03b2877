package stream

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/link"
)

func TestConnectionsHalfCloseEitherWay(t *testing.T) {
	r := newRig(t)
	var all sync.WaitGroup
	for seed := range uint64(16) {
		program, gateway := r.connect()
		asker, echo := link.Duplex(program), gateway
		if seed%2 == 0 {
			asker, echo = echo, asker
		}
		data := noise(seed, int(seed*seed*5000))
		all.Go(func() {
			scatter(echo, must(io.ReadAll(echo)), seed)
			check(errors.Join(echo.CloseWrite(), echo.Close()))
		})
		all.Go(func() {
			scatter(asker, data, seed)
			check(asker.CloseWrite())
			if got, err := io.ReadAll(asker); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%d bytes came back as %d others: %v", len(data), len(got), err)
			}
		})
	}
	all.Wait()
}

func reset(gateway link.Duplex) {
	resetter, _ := gateway.(interface{ Reset() error })
	check(resetter.Reset())
}

func TestResetsArriveAsResets(t *testing.T) {
	r := newRig(t)
	program, gateway := r.connect()
	must(io.WriteString(gateway, "denied"))
	reset(gateway)
	if got, err := io.ReadAll(program); string(got) != "denied" || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the program got %q, %v", got, err)
	}
	program, gateway = r.connect()
	check(errors.Join(program.SetLinger(0), program.Close()))
	if _, err := io.ReadAll(gateway); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the gateway got %v", err)
	}
}

func TestWritingToAClosedConnectionFails(t *testing.T) {
	r := newRig(t)
	for i := range 2 {
		program, gateway := r.connect()
		ends := []link.Duplex{program, gateway}
		check(ends[i].Close())
		eventually(t, "a write fails", func() bool {
			_, err := ends[1-i].Write([]byte("anyone?"))
			return err != nil
		})
		check(ends[1-i].Close())
	}
}

func TestLastBytesOutliveTheLink(t *testing.T) {
	r := newRig(t)
	command := r.start([3]link.Stream{})
	program, gateway := r.connect()
	data := noise(0, 2<<20)
	got := make(chan []byte)
	go func() { got <- must(io.ReadAll(gateway)) }()
	must(program.Write(data))
	check(program.Close())
	command.exit()
	check(r.guest.Close())
	if got := <-got; !bytes.Equal(got, data) {
		t.Fatalf("%d of %d bytes arrived", len(got), len(data))
	}
}

func TestUploadThatTheLinkCutsShortIsReset(t *testing.T) {
	r := newRig(t)
	program, gateway := r.connect()
	must(io.WriteString(program, "half"))
	must(io.ReadFull(gateway, make([]byte, 4)))
	check(r.guest.Close())
	if _, err := io.ReadAll(gateway); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the gateway got %v", err)
	}
	if _, err := io.ReadAll(program); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the program got %v", err)
	}
}

func TestUploadThatIsDroppedFromTheQueueIsReset(t *testing.T) {
	r := newRig(t)
	program, gateway := r.connect()
	ch := r.host.matching(func(*channel) bool { return true })[0]
	ch.port.control(func(fd int) { check(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 1)) })
	data := noise(0, firstWindow/2)
	must(program.Write(data))
	check(program.Close())
	eventually(t, "the end has arrived", func() bool {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		return ch.atEnd
	})
	check(r.guest.Close())
	eventually(t, "the channel has given up", func() bool { return channels(r.host) == 0 })
	if got, err := io.ReadAll(gateway); len(got) == len(data) || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the gateway got %d of %d bytes, and %v", len(got), len(data), err)
	}
}
