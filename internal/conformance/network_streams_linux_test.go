package conformance

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestNetworkServerSpeaksFirst(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	s := w.serveTCP("127.0.0.1", func(conn net.Conn) {
		greetClient(conn)
		echoClient(conn)
	})
	p := w.start("probe net-talk tcp "+s.at("a.test"), toSite()...).expect("hello\n")
	// These might yet begin an HTTP request, and must not be held back for it.
	p.send("GE").expect("GE").send("T it\n").expect("GET it\n")
	must(t, p.stdin.Close())
	p.wait().ok().silent()
}

func TestNetworkHalfClose(t *testing.T) {
	w := newWorld(t, sharesPod)
	counter := w.serveTCP("127.0.0.1", func(conn net.Conn) {
		size, _ := io.Copy(io.Discard, conn)
		_, _ = fmt.Fprintln(conn, size)
	})
	w.sh("head -c 30000000 /dev/zero | probe net-talk tcp "+counter.at("a.test"), toSite()...).ok().prints("30000000\n")

	late := make(chan string, 1)
	listener := w.serveTCP("127.0.0.1", func(conn net.Conn) {
		_ = conn.(*net.TCPConn).CloseWrite()
		data, _ := io.ReadAll(conn)
		late <- string(data)
	})
	w.need("bash")
	w.run(toSite("--", "bash", "-c", "exec 3<>/dev/tcp/a.test/"+listener.port+"; cat <&3; echo late >&3")...).ok()
	if got := <-late; got != "late\n" {
		t.Fatalf("after its own end the server got %q", got)
	}
}

func TestNetworkUpgrade(t *testing.T) {
	w := newWorld(t, detail)
	s := w.serveWeb(func(out http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := http.NewResponseController(out).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, buffered.Reader)
	})
	w.start("probe net-talk tcp "+s.at("a.test"), toSite()...).
		send("GET / HTTP/1.1\r\nHost: a.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n").expect("101 Switching").
		send("\x81\x03one").expect("\x81\x03one").send("\x81\x03two").expect("\x81\x03two")
}

func TestNetworkEventStream(t *testing.T) {
	for _, proto := range []string{"http", "https"} {
		t.Run(proto, func(t *testing.T) {
			w := newWorld(t, detail)
			certificate, trust := w.certify()
			events := make(chan int, 1)
			stream := func(out http.ResponseWriter, r *http.Request) {
				for event := range events {
					_, _ = fmt.Fprintf(out, "data: %s %d\n\n", r.Proto, event)
					_ = http.NewResponseController(out).Flush()
				}
			}
			s, version := w.serveWeb(stream), "HTTP/1.1"
			if proto == "https" {
				s, version = w.serveWeb(stream, certificate), "HTTP/2.0"
			}
			p := w.start("probe net-get "+proto+"://"+s.at("a.test"), toSite(trust)...)
			// Each event is sent only once the last has arrived.
			for event := range 100 {
				events <- event
				p.expect(fmt.Sprintf("data: %s %d\n\n", version, event))
			}
			close(events)
			p.wait().ok().silent()
		})
	}
}

func TestNetworkFirstRequest(t *testing.T) {
	for _, lacking := range []string{"", "ipv6"} {
		t.Run("without "+lacking, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			if lacking != "" {
				w.without(lacking)
			}
			s := w.serveWeb(helloPage)
			for range 10 {
				w.run(toSite("--", "probe", "net-get", "http://"+s.at("a.test"))...).ok().prints("hello HTTP/1.1\n").silent()
			}
			w.sh("probe net-get http://"+s.at("localhost"), "--host-port", s.port).ok().prints("hello HTTP/1.1\n")
		})
	}
}

// A command may write and exit while the gateway is still dialling for it.
func TestNetworkLastRequest(t *testing.T) {
	w := newWorld(t, detail)
	var delivered atomic.Int64
	s := w.serveTCP("127.0.0.1", func(conn net.Conn) {
		if data, _ := io.ReadAll(conn); string(data) == "dropped\n" {
			delivered.Add(1)
		}
	})
	const runs, each = 10, 20
	// The guest hands connections over in order, so the last one's refusal shows
	// that the host side has them all.
	script := fmt.Sprintf("probe net-drop tcp %s %d; probe net-talk tcp b.test:1", s.at("a.test"), each)
	for range runs {
		w.sh(script, toSite()...).says("denied b.test:1")
	}
	eventually(t, "every line has arrived", func() bool { return delivered.Load() == runs*each })
}

func TestNetworkManyConnections(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	s := w.serveTCP("127.0.0.1", echoClient)
	w.sh("probe net-crowd "+s.at("a.test")+" 500", toSite()...).ok().prints("500\n").silent()
	w.saw(s, 500)
}

// The command is gone before anything has accepted its connections.
func TestNetworkLastMomentConnectionsCount(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.need("bash")
	var received atomic.Int64
	s := w.serveTCP("127.0.0.1", func(conn net.Conn) {
		size, _ := io.Copy(io.Discard, conn)
		received.Add(size)
	})
	const runs = 40
	for range runs {
		script := "echo x > /dev/tcp/a.test/" + s.port + "; exec 3<> /dev/tcp/b.test/1"
		w.run(toSite("--", "bash", "-c", script)...).ok().says("denied b.test:1")
	}
	eventually(t, "every byte has arrived", func() bool { return received.Load() == 2*runs })
}

func TestNetworkWithoutCaptureFailsAtOnce(t *testing.T) {
	w := newWorld(t, detail)
	w.without("nftables")
	s := w.serveTCP("127.0.0.1", greetClient)
	w.sh("probe net-talk tcp "+s.at("a.test"), toSite()...).fails().says("network is unreachable")
	w.wrapper = nil
	w.sh("probe net-talk tcp "+s.at("a.test"), toSite()...).ok().prints("hello\n")
}
