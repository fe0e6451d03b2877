package web

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/wire"
)

// world is a made-up internet: whatever address is dialled, the connection goes to one server on loopback.
type world struct {
	Tools
	t       *testing.T
	site    *httptest.Server
	route   Route
	options wire.WebOptions

	mu sync.Mutex
	// acts are the lookups, dials and requests since the last fetch began.
	acts []string
}

const publicAddress = "93.184.216.34"

func newWorld(t *testing.T, rules string, tenant *policy.Tenant, serve http.HandlerFunc) *world {
	t.Helper()
	w := &world{t: t}
	w.site = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		w.note("get " + in.Host + in.RequestURI + in.Referer() + in.Header.Get("Cookie"))
		switch to := in.URL.Query().Get("to"); {
		case to != "":
			out.Header().Set("Set-Cookie", "a=b")
			out.Header().Set("Location", to)
			out.WriteHeader(http.StatusFound)
		case serve != nil:
			serve(out, in)
		default:
			_, _ = io.WriteString(out, "the page")
		}
	}))
	t.Cleanup(w.site.Close)
	p, err := policy.Parse([]byte("[network]\nmode = 'open'\n"+rules), "policy", "the server's policy")
	if err != nil {
		t.Fatal(err)
	}
	p.Network.Tenant = tenant
	if w.route.Gateway, err = gateway.NewDialer(gateway.Options{Network: p.Network, Resolver: w, Dialer: w}); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *world) note(act string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acts = append(w.acts, act)
}

func (w *world) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	w.note("lookup " + host)
	if host == "inner.test" {
		return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
	}
	return []netip.Addr{netip.MustParseAddr(publicAddress)}, nil
}

func (w *world) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	w.note("dial " + address)
	return new(net.Dialer).DialContext(ctx, "tcp", w.site.Listener.Addr().String())
}

func (w *world) fetch(input fetchInput) (text string, isError bool, acts []string) {
	encoded, _ := json.Marshal(input)
	result := w.Fetch(w.t.Context(), w.route, Call{Options: w.options, Input: encoded, Log: slog.Default()})
	w.mu.Lock()
	defer w.mu.Unlock()
	acts, w.acts = w.acts, nil
	return result.Content[0].Text, result.IsError, acts
}

func (w *world) want(address string, wantError bool, part string) (acts []string) {
	w.t.Helper()
	text, isError, acts := w.fetch(fetchInput{URL: address})
	if isError != wantError || !strings.Contains(text, part) {
		w.t.Errorf("%.100s: got %.300q (error: %v), want %q", address, text, isError, part)
	}
	return acts
}

// wantDenied tries a URL by itself and behind a redirect. At most its name may be looked up.
func (w *world) wantDenied(address, reason string) {
	w.t.Helper()
	first := "/ok/?to=" + url.QueryEscape(address)
	before := []string{"lookup a.test", "dial " + publicAddress + ":80", "get a.test" + first}
	for _, act := range append(w.want(address, true, reason), w.want("http://a.test"+first, true, reason)...) {
		if len(before) > 0 && act == before[0] {
			before = before[1:]
		} else if act != "lookup inner.test" {
			w.t.Errorf("%s has led to: %s", address, act)
		}
	}
	if len(before) > 0 {
		w.t.Errorf("%s: the redirect was not reached", address)
	}
}

func TestAFetchIsJudgedOnEveryHop(t *testing.T) {
	t.Parallel()
	const rules = "deny = ['bad.test']\n[[network.rules]]\nhost = 'api.test'\nmethods = ['GET']\npaths = ['/ok/']\n[[network.rules]]\nhost = 'post.test'\nmethods = ['POST']\n"
	w := newWorld(t, rules, &policy.Tenant{Unrestricted: true}, nil)
	acts := w.want("http://a.test/?to=//API.test.:080/ok/x%3Fa%20b%23c", false, "URL: http://api.test/ok/x?a%20b\n\nthe page")
	if acts[len(acts)-1] != "get api.test/ok/x?a%20b" { // with no Referer and no cookie
		t.Errorf("got %q", acts)
	}
	for reason, addresses := range map[string]string{
		"the server's policy does not allow it": `http://bad.test/ http://BAD.test./ http://ｂad.test/ http://inner.test/ http://10.0.0.7/ http://127.0.0.1/
			http://[::1]/ http://[::ffff:10.0.0.7]/ http://0.0.0.0/ http://169.254.0.7/`,
		"no request rule for this host": "http://api.test/other http://api.test/ok/../other http://api.test:8080/other http://post.test/",
		"could lead outside":            "http://api.test/ok/%2e%2e/other",
		"could replace the method":      "http://api.test/ok/?_method=DELETE",
		"not an http or https URL":      "file:///notes ftp://a.test/ data:text/plain,a",
		"no user or password":           "http://u:p@a.test/",
		"not a host":                    "http://2130706433/ http://0x7f.1/ http://a.test:70000/ http://a.test:0/",
	} {
		for address := range strings.FieldsSeq(addresses) {
			w.wantDenied(address, reason)
		}
	}
	newWorld(t, "allow = ['10.0.0.0/8']", &policy.Tenant{Unrestricted: true}, nil).want("http://inner.test/", false, "the page")

	w = newWorld(t, "", &policy.Tenant{Hosts: []policy.HostRule{{Name: "a.test"}}}, nil)
	w.want("http://a.test/", false, "the page")
	w.wantDenied("http://b.test/", "its allowed_hosts does not name it")
}

func TestAFetchKeepsToTheToolsDomains(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", nil, nil)
	w.options = wire.WebOptions{AllowedDomains: []string{"A.test"}}
	w.want("http://docs.a.test/", false, "the page")
	for _, host := range []string{"aa.test", "a.test.b.test", publicAddress} {
		w.wantDenied("http://"+host, "allowed_domains has only A.test")
	}
	w.options = wire.WebOptions{BlockedDomains: []string{"bücher.test"}}
	w.want("http://aa.test/", false, "the page")
	for _, host := range []string{"xn--bcher-kva.test", "www.BÜCHER.test.", "bücher.test:81"} {
		w.wantDenied("http://"+host, "blocked_domains has bücher.test")
	}
}

func TestAFetchIsBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", nil, func(out http.ResponseWriter, in *http.Request) {
		switch in.URL.Path {
		case "/endless", "/endless.pdf":
			out.Header().Set("Content-Encoding", "gzip")
			packer, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
			chunk := []byte(strings.Repeat("a", 1<<16))
			if strings.HasSuffix(in.URL.Path, ".pdf") {
				copy(chunk, "%PDF-1.4")
			}
			for err := error(nil); err == nil && in.Context().Err() == nil; err = packer.Flush() {
				_, _ = packer.Write(chunk) // Flush fails too
			}
		case "/slow":
			_ = http.NewResponseController(out).Flush()
			<-in.Context().Done()
		case "/loop":
			http.Redirect(out, in, "/loop", http.StatusFound)
		case "/brotli":
			out.Header().Set("Content-Encoding", "br")
		case "/short":
			out.Header().Set("Content-Length", "100")
		case "/codes":
			out.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(out, "a\x00\x1b[2Jb")
		default:
			http.Error(out, "no such thing", http.StatusNotFound)
		}
	})
	w.want("http://a.test/endless", false, fmt.Sprintf("a\n\n[the text has %d bytes; continue with offset=%d]", mostBody, mostShown))
	w.want("http://a.test/endless.pdf", true, "the PDF has more than 10 MiB")
	w.want("http://a.test/loop", true, "more than 10 times")
	w.want("http://a.test/brotli", true, `"br"`)
	w.want("http://a.test/short", true, "broke off")
	w.want("http://a.test/codes", false, "\na[2Jb")
	w.want("http://a.test/gone", true, "404 Not Found\n\nno such thing")
	w.want("https://a.test/", true, "tls:")
	w.want("", true, "not an http")
	w.want("http://a.test/"+strings.Repeat("a", mostURL), true, "at most")
	w.patience = 50 * time.Millisecond
	w.want("http://a.test/slow", true, "did not end in 50ms")
}

func TestALongTextComesInParts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "", nil, func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, "aéééééé") })
	w.options.MaxContentTokens = new(int64(2))
	var got []string
	for _, offset := range []int{0, 5, 11, 13, -1} {
		text, _, _ := w.fetch(fetchInput{URL: "http://a.test", Offset: offset})
		got = append(got, strings.TrimPrefix(text, "URL: http://a.test\n\n"))
	}
	if !slices.Equal(got, []string{
		"aéé\n\n[the text has 13 bytes; continue with offset=5]", "ééé\n\n[the text has 13 bytes; continue with offset=11]", "é",
		"web_fetch: offset is past the end of the text, which has 13 bytes", "web_fetch: offset must not be negative",
	}) {
		t.Errorf("got %q", got)
	}
}
