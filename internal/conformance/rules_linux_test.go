package conformance

import (
	"net/http"
	"testing"
)

const readAcme = "[[network.rules]]\nhost = 'a.test'\nmethods = ['GET']\npaths = ['/repos/acme/']\n"

func TestRulesJudgeEachRequest(t *testing.T) {
	for _, mode := range []struct{ name, scheme, flag, lacking string }{
		{"h1", "https", "--http1.1", ""}, {"h2", "https", "--http2", ""}, {"plain", "http", "--http2", ""},
		{"h2 by proxy", "https", "--http2", "nftables"}, {"plain by proxy", "http", "--http2", "nftables"},
	} {
		t.Run(mode.name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			w.need("curl")
			if mode.lacking != "" {
				w.without(mode.lacking)
			}
			site := w.newSecretSite(helloPage)
			s := site.netServer
			if mode.scheme == "http" {
				s = w.serveWeb(func(out http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Upgrade") != "" {
						t.Error("the server was offered an upgrade")
					}
					helloPage(out, r)
				})
			}
			flags, url := site.flags(readAcme), mode.scheme+"://"+s.at("a.test")
			curl := "curl -sS --path-as-is -w '%{http_code}\n' " + mode.flag + " " + url
			// The second request follows an allowed one on the same connection.
			w.sh(curl+"/repos/acme/x?q=../.. "+url+"/user", flags...).ok().shows("hello HTTP/", "200", "403", "allows GET /user").
				says("paddock: denied "+s.at("a.test"), "site.toml:3")
			w.saw(s, 1)
			for _, request := range []string{
				"/repos/acme/../other", "/repos/acme/%2e%2E/other", "/repos/acme/..%2fother", "/repos/acme/%252e%252e/other",
				"/repos/acme/..%5cother", "'/repos/acme/..;/other'", "/repos/acme-evil/x", "/repos/acme/x -X DELETE",
				"/repos/acme/x -H 'X-HTTP-Method-Override: DELETE'", "/repos/acme/x?_method=DELETE",
				"/repos/acme/x -H 'X-Original-URL: /user'", "/repos/acme/x -H 'Host: b.test'",
			} {
				w.sh(curl+request, flags...).ok().shows("paddock: denied", "403").says("paddock: denied")
			}
			w.saw(s, 1)
			w.hostStatus(`grep -rhF '"kind":"request"' ~/.local/state`).ok().
				shows(`"path":"/repos/acme/x"`, "network.rules a.test GET /repos/acme/", "site.toml:3").omits("q=")
		})
	}
}

func TestRulesDenyOtherProtocols(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("bash")
	site := w.newSecretSite(nil)
	greeter, echoer := w.serveTCP("127.0.0.1", greetClient), w.serveTCP("127.0.0.1", echoClient)
	for _, script := range []string{
		"bash -c 'head -n 1 < /dev/tcp/a.test/" + greeter.port + "'",
		"bash -c 'exec 3<> /dev/tcp/a.test/" + echoer.port + "; echo hello >&3; head -n 1 <&3'",
	} {
		w.sh(script, site.flags(secretFrom("env:REAL"))...).ok().prints("hello\n")
		w.sh(script, site.flags(readAcme)...).says("paddock: denied", "allow only HTTP").omits("hello")
	}
}
