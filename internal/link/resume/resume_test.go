package resume

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, which moves only while everything waits.
const lease = 15 * time.Second

// route joins a dialling end to an accepting one. carry moves each direction of each connection.
type route struct {
	to    *Stream
	carry func(to, from net.Conn)
	down  atomic.Bool
	dials atomic.Int32
}

func plain(to, from net.Conn) { _, _ = io.Copy(to, from) }

func (r *route) dial(context.Context) (io.ReadWriteCloser, error) {
	if r.dials.Add(1); r.down.Load() {
		return nil, errors.New("the route is down")
	}
	here, near := net.Pipe()
	there, far := net.Pipe()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			r.carry(ends[0], ends[1])
			_, _ = near.Close(), far.Close()
		}()
	}
	go r.to.Accept(there)
	return here, nil
}

func connect(t *testing.T, carry func(to, from net.Conn)) (dialler *Stream, r *route) {
	t.Helper()
	r = &route{to: Listen(lease, time.Minute), carry: carry}
	dialler, err := Dial(t.Context(), r.dial, lease)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		dialler.Abandon(io.EOF)
		r.to.Abandon(io.EOF)
		time.Sleep(2 * lease) // for the timers of attempts
	})
	return dialler, r
}

// faults ends every connection after a random number of bytes, in one of several ways.
type faults struct {
	mu   sync.Mutex
	rand *rand.Rand
	// silent is when a connection last fell silent. Several in a row would be a fair reason to give up.
	silent time.Time
}

func (f *faults) carry(to, from net.Conn) {
	f.mu.Lock()
	budget := f.rand.Int64N([]int64{64, 4 << 10, 200 << 10, 3 * window, 3 * window}[f.rand.IntN(5)])
	way := f.rand.IntN(6)
	f.mu.Unlock()
	if _, err := io.CopyN(to, from, budget); err != nil {
		return
	}
	f.mu.Lock()
	if way < 2 && time.Since(f.silent) < 2*lease {
		way = 2
	} else if way < 2 {
		f.silent = time.Now()
	}
	f.mu.Unlock()
	switch way {
	case 0: // it swallows everything
		_, _ = io.Copy(io.Discard, from)
	case 1: // it stalls, and delivers late, when another may have taken its place
		time.Sleep(lease / 2)
		_, _ = io.CopyN(to, from, 100<<10)
	case 2: // it takes more than it delivers
		_ = from.SetReadDeadline(time.Now().Add(time.Millisecond))
		_, _ = io.CopyN(io.Discard, from, 100<<10)
	}
}

func held(s *Stream) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.in.Len(), s.out.Len())
}

// pour writes data at one end and reads it at the other, in pieces and at a pace that seed decides.
func pour(t *testing.T, from, to *Stream, seed uint64, thenClose bool) {
	r := rand.New(rand.NewPCG(seed, 0))
	data := make([]byte, r.IntN(3*window))
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	piece := func(r *rand.Rand) int {
		if r.IntN(12) == 0 {
			time.Sleep(time.Duration(r.Int64N(int64(2 * lease))))
		}
		return 1 + r.IntN([]int{10, 100 << 10, window + 10}[r.IntN(3)])
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for rest, r := data, rand.New(rand.NewPCG(seed, 1)); len(rest) > 0; {
			n, err := from.Write(rest[:min(len(rest), piece(r))])
			if rest = rest[n:]; err != nil {
				t.Errorf("write: %v", err)
				return
			}
		}
		if thenClose {
			_ = from.Close()
		}
	})
	got := make([]byte, len(data))
	for at := 0; at < len(data); {
		n, err := to.Read(got[at:min(len(got), at+piece(r))])
		if at += n; err != nil {
			t.Errorf("read after %d of %d bytes: %v", at, len(data), err)
			return
		} else if most := max(held(from), held(to)); most > window {
			t.Errorf("an end holds %d bytes", most)
		}
	}
	if !bytes.Equal(got, data) {
		t.Error("the bytes differ")
	}
}

func TestNothingIsLostOrDoubledAcrossBrokenConnections(t *testing.T) {
	t.Parallel()
	var dials int32
	const seeds = 40
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				one, r := connect(t, (&faults{rand: rand.New(rand.NewPCG(seed, 2))}).carry)
				other := r.to
				if seed%2 == 0 {
					one, other = other, one
				}
				var both sync.WaitGroup
				both.Go(func() { pour(t, one, other, 3*seed, false) })
				both.Go(func() { pour(t, other, one, 3*seed+1, false) })
				both.Wait()
				pour(t, one, other, 3*seed+2, true)
				if n, err := other.Read(make([]byte, 1)); n != 0 || !errors.Is(err, io.EOF) {
					t.Errorf("after the end: %d bytes, %v", n, err)
				}
				<-one.Done()
				<-other.Done()
				dials += r.dials.Load()
			})
		})
	}
	if dials < 10*seeds {
		t.Errorf("only %d connections were made", dials)
	}
}

func TestAStalledReaderStopsTheWriterAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := connect(t, plain)
		wrote := make(chan int, 1)
		go func() {
			n, _ := s.Write(make([]byte, 3*window))
			wrote <- n
		}()
		time.Sleep(10 * lease)
		if s.Err() != nil || r.dials.Load() != 1 || held(r.to) != window {
			t.Fatalf("%v, after %d connections, with %d bytes held", s.Err(), r.dials.Load(), held(r.to))
		}
		if _ = s.Close(); <-wrote != window {
			t.Error("Write did not stop at the window")
		}
		if got, err := io.ReadAll(r.to); len(got) != window || err != nil {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}

func TestBothEndsGiveUpAfterALeaseAndNoSooner(t *testing.T) {
	for outage, survives := range map[time.Duration]bool{lease / 2: true, lease + time.Millisecond: false} {
		synctest.Test(t, func(t *testing.T) {
			var cut atomic.Bool
			s, r := connect(t, func(to, from net.Conn) {
				for buffer := make([]byte, 1024); ; {
					n, err := from.Read(buffer)
					if cut.Load() || err != nil {
						_, _ = io.Copy(io.Discard, from)
						return
					}
					_, _ = to.Write(buffer[:n])
				}
			})
			time.Sleep(time.Minute)
			cut.Store(true)
			r.down.Store(true)
			_, _ = s.Write([]byte("x"))
			time.Sleep(outage)
			cut.Store(false)
			r.down.Store(false)
			_, err := r.to.Read(make([]byte, 1))
			if survives && (err != nil || s.Err() != nil) {
				t.Errorf("after %s: %v, %v", outage, err, s.Err())
			} else if !survives && (!errors.Is(err, ErrLapsed) || !errors.Is(err, net.ErrClosed) || !errors.Is(s.Err(), ErrLapsed)) {
				t.Errorf("after %s: %v, %v", outage, err, s.Err())
			}
		})
	}
}

func TestPatienceHoldsOnlyForTheFirstConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := Listen(lease, time.Minute), time.Now()
		if <-s.Done(); time.Since(start) != time.Minute || !errors.Is(s.Err(), ErrLapsed) {
			t.Errorf("after %s: %v", time.Since(start), s.Err())
		}
	})
}

func TestAStreamBelongsToWhoeverCameFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, r := connect(t, plain)
		if _, err := Dial(t.Context(), r.dial, lease); !errors.Is(err, ErrGone) {
			t.Errorf("a second dialler: %v", err)
		}
		pour(t, first, r.to, 1, false)
		if r.dials.Load() != 2 {
			t.Error("the first has lost its connection")
		}
	})
}

func TestSlowConnectionsStillGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := connect(t, func(to, from net.Conn) {
			time.Sleep(lease / 2)
			plain(to, from)
		})
		pour(t, s, r.to, 1, false)
	})
}

func TestDialSaysWhyItHasFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, cause := range []error{ErrGone, errors.New("forbidden")} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			start := time.Now()
			_, err := Dial(ctx, func(context.Context) (io.ReadWriteCloser, error) { return nil, cause }, lease)
			if cancel(); !errors.Is(err, cause) || (time.Since(start) == 0) != errors.Is(cause, ErrGone) {
				t.Errorf("after %s: %v", time.Since(start), err)
			}
		}
	})
}

func TestABadFrameEndsTheStream(t *testing.T) {
	frame := func(flags byte, size uint32, offset, received, read uint64) []byte {
		data := binary.BigEndian.AppendUint32([]byte{flags}, size)
		for _, n := range []uint64{offset, received, read} {
			data = binary.BigEndian.AppendUint64(data, n)
		}
		return append(data, make([]byte, min(size, mostData))...)
	}
	var flood []byte
	for offset := uint64(0); offset <= window; offset += mostData {
		flood = append(flood, frame(0, mostData, offset, 0, 0)...)
	}
	for name, data := range map[string][]byte{
		"": frame(0, 1, 0, 0, 0), "a gap": frame(0, 1, 1, 0, 0), "too large": frame(0, 1<<31, 0, 0, 0), "past the window": flood,
		"an offset that wraps": frame(0, 2, 1<<64-1, 0, 0), "received what was never sent": frame(0, 0, 0, 1, 0),
		"read what was never received": frame(0, 0, 0, 0, 1), "a flag": frame(8, 0, 0, 0, 0), "an end that was never sent": frame(flagEnded, 0, 0, 0, 0),
	} {
		synctest.Test(t, func(t *testing.T) {
			s := Listen(lease, lease)
			here, there := net.Pipe()
			go s.Accept(there)
			go func() { _, _ = io.Copy(io.Discard, here) }()
			_, _ = here.Write(append(binary.BigEndian.AppendUint64(make([]byte, 16), 1), data...))
			if <-s.Done(); errors.Is(s.Err(), errMalformed) != (name != "") {
				t.Errorf("%q: %v", name, s.Err())
			}
		})
	}
}
