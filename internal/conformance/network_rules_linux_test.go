package conformance

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

func TestNetworkRules(t *testing.T) {
	const pins = "--pin a.test=127.0.0.1 --pin x.y.a.test=127.0.0.1 --pin xa.test=127.0.0.1 "
	const noRule = "no rule allows it"
	for _, c := range []struct{ name, server, host, denied, reason, control string }{
		{"pin alone", "127.0.0.1", "a.test", "", noRule, "--allow a.test"},
		{"none", "127.0.0.1", "a.test", "--network none --allow a.test", "mode is none", "--network allowlist --allow a.test"},
		{"ask", "127.0.0.1", "a.test", "--network ask --allow b.test", noRule, "--network ask --allow b.test,a.test"},
		{"open", publicAddress, publicAddress, "--network allowlist", noRule, "--network open"},
		{"deny beats allow", "127.0.0.1", "a.test", "--deny a.test --allow a.test", "deny rule a.test", "--deny b.test --allow a.test"},
		{"deny beats open", publicAddress, publicAddress, "--network open --deny " + publicAddress, "deny rule", "--network open"},
		{"deny by address", "127.0.0.1", "a.test", "--allow a.test --deny 127.0.0.0/8", "its address 127.0.0.1", "--allow a.test --deny 10.0.0.0/8"},
		{"case and dot", "127.0.0.1", "A.TEST.", "--network open --deny a.test", "denied a.test:", "--allow a.test"},
		{"wildcard parent", "127.0.0.1", "a.test", "--allow *.a.test", noRule, "--allow *.test"},
		{"wildcard child", "127.0.0.1", "x.y.a.test", "--allow a.test", noRule, "--allow *.a.test"},
		{"wildcard lookalike", "127.0.0.1", "xa.test", "--allow *.a.test", noRule, "--allow xa.test"},
		{"port", "127.0.0.1", "a.test", "--allow a.test:1", "--allow a.test:PORT", "--allow a.test:PORT"},
		{"range", privateAddress, privateAddress, "--allow 10.2.0.0/16", noRule, "--allow 10.1.0.0/16"},
		{"range port", privateAddress, privateAddress, "--allow 10.1.0.0/16:1", noRule, "--allow 10.1.0.0/16:PORT"},
		{"private", privateAddress, privateAddress, "--network open", "a private address", "--network open --allow " + privateAddress},
		{"mapped private", privateAddress, "::ffff:" + privateAddress, "--network open", "a private address", "--allow " + privateAddress},
		{"own address", "93.184.216.35", "93.184.216.35", "--network open", "own address", "--allow 93.184.216.35"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			s := w.serveTCP(c.server, greetClient)
			talk := func(flags string) result {
				return w.sh("probe net-talk tcp '"+s.at(c.host)+"'", strings.Fields(pins+strings.ReplaceAll(flags, "PORT", s.port))...)
			}
			talk(c.denied).fails().prints("").says("paddock: denied ", strings.ReplaceAll(c.reason, "PORT", s.port))
			w.saw(s, 0)
			talk(c.control).ok().prints("hello\n").silent()
			w.saw(s, 1)
		})
	}
}

func TestNetworkEmptyAllowList(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP(publicAddress, greetClient)
	script := fmt.Sprintf("probe net-talk tcp %s; probe net-talk tcp %s", s.at("a.test"), s.at(publicAddress))
	policy := w.write("~/p.toml", "[network]\nmode = 'allowlist'\nallow = []\nhosts.'a.test' = '"+publicAddress+"'\n")
	w.sh(script, "--policy", policy).fails().prints("").says("denied "+s.at("a.test"), "denied "+s.at(publicAddress))
	w.saw(s, 0)
	w.sh(script, "--policy", policy, "--allow", publicAddress).ok().prints("hello\nhello\n")
}

func TestNetworkAnotherSitesName(t *testing.T) {
	w := newWorld(t, detail)
	w.need("curl")
	certificate, trust := w.certify()
	plain, secure := w.serveWeb(helloPage), w.serveWeb(helloPage, certificate)
	sni := "curl -sS --connect-to ::a.test: https://"
	host := "curl -sS http://" + plain.at("a.test") + " -H Host:"

	w.sh(sni+secure.at("b.test"), toSite(trust)...).fails().says("access denied", `names another site, "b.test"`)
	w.sh(host+"b.test", toSite()...).shows("paddock: denied").says(`its HTTP Host names another site, "b.test"`)
	w.saw(plain, 0)
	w.saw(secure, 0)
	w.sh(sni+secure.at("a.test")+"; "+host+"A.test.", toSite(trust)...).ok().prints("hello HTTP/2.0\nhello HTTP/1.1\n").silent()
}

func TestNetworkUDPNeverLeaves(t *testing.T) {
	w := newWorld(t, anyShare)
	server, err := net.ListenPacket("udp", publicAddress+":0")
	must(t, err)
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.LocalAddr().String())
	w.sh(fmt.Sprintf("probe net-drop udp %s:%s && probe net-drop udp a.test:%[2]s", publicAddress, port),
		"--network", "open", "--pin", "a.test="+publicAddress).ok()
	// Whichever server a query names, the guest answers it.
	w.sh("probe net-lookup "+publicAddress+":53 secret.test", "--network", "none").ok().shows("[198.18.").silent()

	// Datagrams queue in order, so one that had left would come before the control.
	control, err := net.Dial("udp", server.LocalAddr().String())
	must(t, err)
	defer control.Close()
	_, _ = fmt.Fprint(control, "control")
	must(t, server.SetDeadline(time.Now().Add(patience)))
	first := make([]byte, 512)
	size, _, err := server.ReadFrom(first)
	if string(first[:size]) != "control" {
		t.Fatalf("the server first got %q (%v)", first[:size], err)
	}
}

func TestNetworkSummary(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("curl")
	const denial, fix = ": no rule allows it\n", "         allow it with --allow "
	r := w.sh("curl -s http://b.test; for i in 1 2 3; do curl -s https://c.test; done; true").ok()
	first := "paddock: denied b.test:80" + denial + fix + "b.test\n"
	want := first + "paddock: denied c.test:443 (3 times)" + denial + fix + "c.test\n"
	r.prints(first).check(r.stderr == want, "want the summary %q", want)

	closed := "a.test:" + unusedPort()
	w.sh("curl -fsS http://"+closed, toSite()...).fails().says("502", "paddock: could not reach "+closed+": connection refused\n")
}

func TestNetworkSummaryEscapesNames(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("python3")
	s := w.serveTCP("127.0.0.1", echoClient)
	w.write("names.py", `
import socket, sys
def reach(name, request):
    dns = socket.socket(type=socket.SOCK_DGRAM)
    labels = b"".join(bytes([len(label)]) + label for label in name.split(b"."))
    dns.sendto(b"\0\1\1\0\0\1" + bytes(6) + labels + b"\0\0\1\0\1", ("127.0.0.1", 53))
    conn = socket.create_connection((socket.inet_ntoa(dns.recv(512)[-4:]), int(sys.argv[1])))
    conn.sendall(b"GET / HTTP/1.1\r\nHost: " + request + b"\r\n\r\n")
    print(conn.recv(3).decode())
reach(b"a.test\0", b"a.test")
reach(b"\x1b[2J\npaddock: forged.test", b"a.test")
reach(b"a.test", b"\x1b]0;title\x07\xe2\x80\xae")
reach(b"a.test", b"a.test")
`)
	w.sh("python3 names.py "+s.port, toSite()...).ok().prints("HTT\nHTT\nHTT\nGET\n").
		says(`a.test\x00`, `\x1b[2`, `\x1b]0;title`).omits("\x00", "\x1b", "\x07", "\u202e", "\npaddock: forged")
}

func TestNetworkPolicyPassesVariablesByPrefix(t *testing.T) {
	w := newWorld(t, hostSide)
	w.setenv("APP_ONE", "1")
	w.setenv("APPLE", "2")
	w.sh("echo $APP_ONE-$APPLE", "--policy", w.write("~/p.toml", `env.pass = ["APP_*"]`)).ok().prints("1-\n")
	w.sh("echo $APP_ONE-$APPLE", "--env", "APP*").ok().prints("1-2\n")
	w.sh("echo ran", "--env", "*").exits(125).prints("").says("APP_*")
}
