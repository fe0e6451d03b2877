package conformance

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"testing"
)

func TestProxyVariablesStandInForCapture(t *testing.T) {
	w := newWorld(t, detail)
	w.need("curl")
	w.without("nftables")
	certificate, trust := w.certify()
	plain, secure := w.serveWeb(helloPage), w.serveWeb(helloPage, certificate)
	raw := w.serveTCP(publicAddress, greetClient)
	for _, curl := range []string{
		"curl -fsS http://" + plain.at("a.test"),
		"curl -fsS https://" + secure.at("a.test"),
		`curl -fsS -x "$ALL_PROXY" https://` + secure.at("a.test"),
	} {
		w.sh(curl, trust, "--pin", "a.test=127.0.0.1").fails().says("paddock: denied a.test:")
		w.sh(curl, toSite(trust)...).ok().shows("hello HTTP/").silent()
	}
	w.saw(plain, 1)
	w.saw(secure, 2)

	for _, host := range []string{"a.test", publicAddress} {
		w.sh("probe net-knock "+raw.at(host), "--network", "open", "--pin", "a.test="+publicAddress).fails().
			says("this kernel cannot capture traffic", "paddock doctor").omits("--host-port")
	}
	w.saw(raw, 0)
	w.sh("curl -sS --http0.9 -p http://"+raw.at(publicAddress), "--network", "open").shows("hello")
	w.saw(raw, 1)
	w.sh("probe net-knock "+plain.at("127.0.0.1")+" && curl -fsS http://"+plain.at("localhost"), "--host-port", plain.port).ok().shows("hello")
}

// companyProxy wants the login u:p, and tunnels to any port but 80. It answers
// with what it was asked, in place of the destination.
func companyProxy(conn net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(conn))
	switch {
	case err != nil:
	case request.Header.Get("Proxy-Authorization") != "Basic dTpw":
		_, _ = fmt.Fprint(conn, "HTTP/1.1 407 No\r\n\r\n")
	case request.Method == http.MethodConnect && request.URL.Port() == "80":
		_, _ = fmt.Fprint(conn, "HTTP/1.1 403 No\r\n\r\n")
	default:
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s %s\n", request.Method, request.RequestURI)
	}
}

func TestProxyUpstream(t *testing.T) {
	w := newWorld(t, hostSide)
	proxy, direct := w.serveTCP("127.0.0.1", companyProxy), w.serveTCP(publicAddress, greetClient)
	target := direct.at(publicAddress)
	talk := "probe net-talk tcp " + target
	w.setenv("HTTPS_PROXY", "http://u:p@"+proxy.at("127.0.0.1"))
	w.sh(talk).fails().says("no rule allows it")
	w.sh("probe net-talk tcp "+direct.at(privateAddress), "--network", "open").fails().says("a private address")
	w.saw(proxy, 0)

	w.sh("env | grep u:p; "+talk, "--network", "open").ok().prints("CONNECT " + target + "\n")
	w.sh("probe net-get http://"+publicAddress+"/page", "--network", "open").ok().prints("GET http://" + publicAddress + ":80/page\n").silent()
	byName := "--policy=" + w.write("~/p.toml", "[network]\nproxy_resolves = true\nallow = ['b.test']")
	w.sh("probe net-talk tcp b.test:22; probe net-get http://b.test", byName).ok().prints("CONNECT b.test:22\nGET http://b.test:80/\n")

	w.setenv("HTTPS_PROXY", "http://u:wrong@"+proxy.at("127.0.0.1"))
	w.sh(talk, "--network", "open").fails().says("wants a valid login").omits("wrong")
	w.saw(direct, 0)
	w.setenv("NO_PROXY", publicAddress)
	w.sh(talk, "--network", "open").ok().prints("hello\n")
}

func TestProxyUpstreamWithAPrivateRoot(t *testing.T) {
	w := newWorld(t, hostSide)
	certificate, trust := w.certify()
	proxy := w.serveTCP("127.0.0.1", func(conn net.Conn) {
		secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}})
		defer secure.Close()
		companyProxy(secure)
	})
	w.setenv("HTTPS_PROXY", "https://u:p@"+proxy.at("127.0.0.1"))
	talk := "probe net-talk tcp " + publicAddress + ":22"
	w.sh(talk, "--network", "open").fails().says("certificate")
	w.sh(talk, "--network", "open", trust).ok().prints("CONNECT " + publicAddress + ":22\n")
}

// The suite's only IPv6 address is ::1, so a proxy shows where a connection goes.
func TestProxyShowsIPv6Destinations(t *testing.T) {
	w := newWorld(t, detail)
	proxy := w.serveTCP("127.0.0.1", companyProxy)
	w.setenv("HTTPS_PROXY", "http://u:p@"+proxy.at("127.0.0.1"))
	const talk = "probe net-talk tcp '[fd00::7]:5432'"
	w.sh(talk, "--allow", "[fd01::/16]:5432").fails().says("denied [fd00::7]:5432", "--allow '[fd00::7]:5432'")
	w.sh(talk, "--network", "open").fails().says("a private address")
	w.saw(proxy, 0)
	w.sh(talk, "--allow", "[fd00::/16]:5432").ok().prints("CONNECT [fd00::7]:5432\n")

	s := w.serveTCP("::1", greetClient)
	w.sh("probe net-talk tcp "+s.at("a.test"), "--pin", "a.test=::1", "--allow", "a.test").ok().prints("hello\n")
}
