package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"testing"
)

// change commits the rig's first policy with adjustments, and returns how many
// connections that has ended.
func (r *rig) change(adjust ...func(*Options)) int {
	opts := r.opts
	for _, f := range adjust {
		f(&opts)
	}
	return must(r.Prepare(opts.Network)).Commit()
}

func TestChangeHoldsForTheNextRequest(t *testing.T) {
	inBothVersions(t, func(t *testing.T, r *keyRig, major int) {
		keys := make(chan string, 8)
		client := r.web(major, func(_ http.ResponseWriter, request *http.Request) { keys <- request.Header.Get("Key") })
		send := func(method string) int {
			request := must(http.NewRequest(method, "https://a.test/", nil))
			request.Header.Set("Key", r.placeholder)
			response := must(client.Do(request))
			defer response.Body.Close()
			rest(response.Body)
			return response.StatusCode
		}
		if status := send("POST"); status != 200 || <-keys != realKey {
			t.Fatalf("before the change: status %d, or no key", status)
		}
		r.opts.Vault.Replace(nil)
		if ended := r.change(onlyGET("a.test")); ended != 0 {
			t.Fatalf("it ended %d connections", ended)
		}
		if status := send("GET"); status != 200 || <-keys != r.placeholder {
			t.Fatalf("after the change: status %d, or a removed key", status)
		}
		if status := send("POST"); status != 403 || len(keys) > 0 {
			t.Fatalf("against the new rule: status %d", status)
		}
	})
}

func TestChangeEndsAWebSocket(t *testing.T) {
	for name, change := range map[string]func(*keyRig) int{
		"new rule":       func(r *keyRig) int { return r.change(onlyGET("a.test")) },
		"removed secret": func(r *keyRig) int { r.opts.Vault.Replace(nil); return r.change() },
		"closed host":    func(r *keyRig) int { return r.change(func(o *Options) { o.Network.Allow = nil }) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeyRig(t)
			client, server := r.wire()
			const upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
			must(fmt.Fprintf(client, "GET / HTTP/1.1\r\nHost: a.test\r\nKey: %s\r\n%s", r.placeholder, upgrade))
			must(http.ReadRequest(bufio.NewReader(server)))
			must(io.WriteString(server, "HTTP/1.1 101 Switching Protocols\r\n"+upgrade))
			if status := readResponse(client).StatusCode; status != 101 { //nolint:bodyclose // the connection is the rig's
				t.Fatalf("status %d", status)
			}
			if spared, ended := r.change(onlyGET("b.test")), change(r); spared != 0 || ended != 1 {
				t.Fatalf("another host's rule ended %d connections, and the change %d", spared, ended)
			}
			_, _ = io.WriteString(client, "later")
			if got := rest(server); got != "" {
				t.Fatalf("the server received %q", got)
			}
		})
	}
}
