package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// wrapped hides a socket's type, as a stream of a multiplexed link would.
type wrapped struct{ Conn }

func TestBulkStreamsArriveWholeAndUnmixed(t *testing.T) {
	r := newRig(t, "allow=a.test")
	r.server("11.0.0.1:7", echo)
	var streams sync.WaitGroup
	for i := range 12 {
		conn := r.client(func(conn Conn) {
			if i == 0 {
				conn = wrapped{conn}
			}
			r.Connect(conn, "a.test", 7)
		})
		data := make([]byte, 3<<20)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data[1:])
		streams.Go(func() {
			_, _ = conn.Write(data)
			_ = conn.CloseWrite()
		})
		streams.Go(func() {
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, data) {
				t.Errorf("stream %d: %d bytes, %v", i, len(got), err)
			}
		})
	}
	streams.Wait()
}

func TestResetsArePassedOn(t *testing.T) {
	r := newRig(t, "allow=a.test")
	r.server("11.0.0.1:7", func(conn *net.TCPConn) {
		send(conn, "part")
		_, _ = readBytes(conn, 1)
		_ = conn.SetLinger(0)
	})
	conn := r.connect("a.test", 7)
	expect(t, conn, "part")
	send(conn, "\x00")
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the client got %v", err)
	}

	ended := make(chan error)
	r.server("11.0.0.1:8", func(conn *net.TCPConn) {
		send(conn, "up")
		_, err := io.ReadAll(conn)
		ended <- err
	})
	conn = r.connect("a.test", 8)
	expect(t, conn, "up")
	_ = conn.SetLinger(0)
	_ = conn.Close()
	if err := <-ended; !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the server got %v", err)
	}
}

func TestAResetThatAWriteTookStillEndsTheRead(t *testing.T) {
	near, far := pair(t)
	_ = far.SetLinger(0)
	_ = far.Close()
	e := newEnd(near)
	for err := error(nil); err == nil; {
		_, err = e.Write([]byte("x"))
	}
	if _, err := io.ReadAll(e); err == nil {
		t.Error("the stream ended cleanly")
	}
}

func TestAnUrgentByteDoesNotStopASplice(t *testing.T) {
	client, src := pair(t)
	server, dst := pair(t)
	bulk := strings.Repeat("x", 32<<10)
	send(client, bulk)
	_ = must(client.SyscallConn()).Control(func(fd uintptr) { _ = syscall.Sendto(int(fd), []byte("!"), syscall.MSG_OOB, nil) })
	send(client, "after")
	_ = client.CloseWrite()
	if err := errors.Join(pump(newEnd(dst), newEnd(src)), dst.Close(), src.Close()); err != nil {
		t.Fatal(err)
	}
	expect(t, server, bulk+"after")
}

func TestCloseDeliversLastBytesAndEndsTheRest(t *testing.T) {
	r := newRig(t, "allow=a.test")
	got := make(chan []byte, 2)
	r.server("11.0.0.1:7", func(conn *net.TCPConn) {
		send(conn, "up")
		data, _ := io.ReadAll(conn)
		got <- data
	})
	idle, writer := r.connect("a.test", 7), r.connect("a.test", 7)
	expect(t, idle, "up")
	expect(t, writer, "up")
	last := strings.Repeat("\x00", 100<<10)
	send(writer, last)
	_ = writer.Close()
	r.Close()
	if size := len(<-got) + len(<-got); size != len(last) {
		t.Errorf("the server got %d of %d bytes", size, len(last))
	}
	for _, conn := range []*net.TCPConn{idle, r.connect("a.test", 7)} {
		if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("after Close a client got %v", err)
		}
	}
}

func TestHostPort(t *testing.T) {
	r := newRig(t, "mode=none host_ports=5432")
	r.server("[::1]:5432", echo)
	r.server("127.0.0.1:22", echo)
	for port, want := range map[uint16]string{5432: "x", 22: "<reset>"} {
		if got := ask(r.client(func(conn Conn) { r.HostPort(conn, port) }), "x"); got != want {
			t.Errorf("port %d: got %q", port, got)
		}
	}
	r.wantOne(r.Denials(), "--host-port 22")
	r.wantLog("dial 127.0.0.1:5432", "dial [::1]:5432")
}

func TestSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	listener := must(net.Listen("unix", path))
	defer func() { _ = listener.Close() }()
	r := newRig(t, "mode=none", func(o *Options) { o.Sockets = []string{path} })
	r.route(path, path)
	for _, index := range []int{-1, 1} {
		if _, err := io.ReadAll(r.client(func(conn Conn) { r.Socket(conn, index) })); err == nil {
			t.Errorf("socket %d was not reset", index)
		}
	}
	r.wantLog()
	conn := r.client(func(conn Conn) { r.Socket(conn, 0) })
	server := must(listener.Accept())
	defer func() { _ = server.Close() }()
	bulk := strings.Repeat("0123456789", 100000)
	go send(server, bulk)
	expect(t, conn, bulk)
	go send(conn, bulk)
	expect(t, server, bulk)
}

func TestPublish(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	address := taken.Addr().String()
	r := newRig(t, "mode=none publish="+address+":80 publish="+address+":80")
	inside := make(chan Conn, 1)
	dial := func(port uint16) (Conn, error) {
		if conn := <-inside; conn != nil && port == 80 {
			return conn, nil
		}
		return nil, syscall.ECONNREFUSED
	}
	if err := r.Publish(dial); err == nil || !strings.Contains(err.Error(), address+": address already in use\n") {
		t.Fatalf("got %v", err)
	}
	_ = taken.Close()
	if err := r.Publish(dial); err != nil {
		t.Fatal(err)
	}
	visit := func() string {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return "<reset>"
		}
		defer func() { _ = conn.Close() }()
		return ask(conn.(Conn), "x")
	}
	server, far := pair(t)
	inside <- far
	go func() {
		echo(server)
		_ = server.Close()
	}()
	if got := visit(); got != "x" {
		t.Errorf("got %q", got)
	}
	close(inside)
	if got := visit(); got != "<reset>" {
		t.Errorf("with no server inside, got %q", got)
	}
	r.wantOne(r.Failures(), "port 80 inside")
	r.Close()
	_ = must(net.Listen("tcp", address)).Close()
}

// BenchmarkDownload moves 1 GiB over loopback, directly and through the gateway.
func BenchmarkDownload(b *testing.B) {
	const size, block = 1 << 30, 128 << 10
	r := newRig(b, "allow=a.test")
	r.server("11.0.0.1:80", func(conn *net.TCPConn) {
		buf := make([]byte, block)
		for range size / block {
			_, _ = conn.Write(buf)
		}
	})
	download := func(open func() net.Conn) func(*testing.B) {
		return func(b *testing.B) {
			b.SetBytes(size)
			buf := make([]byte, block)
			for b.Loop() {
				conn := open()
				n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, buf)
				if err != nil || n != size {
					b.Fatal(n, err)
				}
				_ = conn.Close()
			}
		}
	}
	b.Run("direct", download(func() net.Conn { return must(r.DialContext(b.Context(), "tcp", "11.0.0.1:80")) }))
	b.Run("gateway", download(func() net.Conn { return r.connect("a.test", 80) }))
}

func TestCloseDeliversAConnectionJustHandedOver(t *testing.T) {
	for range 200 {
		r := newRig(t, "allow=a.test")
		got := make(chan string, 1)
		r.server("11.0.0.1:1", func(conn *net.TCPConn) {
			data, err := io.ReadAll(conn)
			got <- fmt.Sprint(string(data), err)
		})
		near, far := pair(t)
		send(near, "last\n")
		_ = near.Close()
		r.Connect(far, "a.test", 1)
		r.Close()
		r.wantLog("resolve a.test", "dial 11.0.0.1:1")
		if t.Failed() || <-got != "last\n<nil>" {
			t.Fatal("the stream did not arrive whole")
		}
	}
}
