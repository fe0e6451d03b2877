package conformance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

func TestMCPOverHTTPAdmitsOnlyItsClient(t *testing.T) {
	w := newWorld(t, hostSide)
	_, url, token := w.serveMCP("127.0.0.1:" + unusedPort())
	origin := strings.TrimSuffix(url, "/mcp")
	for i, c := range []struct {
		header, value string
		padding, want int
	}{
		{want: http.StatusOK},
		{header: "Origin", value: origin, want: http.StatusOK},
		{header: "Origin", value: "http://a.test", want: http.StatusForbidden},
		{header: "Origin", value: "http://127.0.0.1:1", want: http.StatusForbidden},
		{header: "Origin", value: "null", want: http.StatusForbidden},
		{header: "Host", value: "localhost", want: http.StatusOK},
		{header: "Host", value: "a.test", want: http.StatusForbidden},
		{header: "Authorization", want: http.StatusUnauthorized},
		{header: "Authorization", value: "Bearer " + token[1:], want: http.StatusUnauthorized},
		{header: "Authorization", value: "Basic " + token, want: http.StatusUnauthorized},
		{padding: 8 << 20, want: http.StatusOK},
		{padding: 16 << 20, want: http.StatusRequestEntityTooLarge},
	} {
		file := fmt.Sprint("case", i)
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"bash","arguments":{"command":"touch %s"},%s"_meta":{
			"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{}}}}`, file, strings.Repeat(" ", c.padding), sessionless)
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
		must(t, err)
		r.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {sessionless}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"bash"},
		}
		if c.header == "Host" {
			r.Host = c.value
		} else if c.header != "" {
			r.Header.Set(c.header, c.value)
		}
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		said, _ := io.ReadAll(response.Body)
		must(t, response.Body.Close())
		if response.StatusCode != c.want || w.exists(file) != (c.want == http.StatusOK) {
			t.Errorf("%+v got %s %s, and the tool ran: %t", c, response.Status, said, w.exists(file))
		}
	}
}

func TestMCPTokenStaysOutside(t *testing.T) {
	w := newWorld(t, detail)
	server, url, token := w.serveMCP("--env", "CONTROL=findable")
	c := w.connectMCP(server, overHTTP(url, token), withSessions, nil)
	r := c.gives(bashCall("env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n'; true"), spec.Success, "findable")
	if strings.Contains(r.Text, token) || strings.Count(server.stderr.String(), token) != 1 {
		t.Errorf("want the token once on standard error, and nowhere in:\n%s", r.Text)
	}
	w.hostStatus("paddock mcp --http 2>log").exits(125)
	w.hostStatus("cat log").shows("the sandbox can read it").omits("Bearer")
}

func TestMCPTokenFile(t *testing.T) {
	w := newWorld(t, hostSide)
	var first string
	for range 2 {
		server, url, _ := w.serveMCP("--token-file", w.path("~/token"))
		token := strings.TrimSpace(w.host("cat ~/token"))
		if first == "" {
			first = token
		}
		if token != first || strings.Contains(server.stderr.String(), token) {
			t.Errorf("the token changed, or was printed:\n%s", server.stderr.String())
		}
		w.connectMCP(server, overHTTP(url, token), withSessions, nil).gives(bashCall("cat ~/token"), spec.ExitNonzero)
	}
	refused := func(why string, flags ...string) {
		t.Helper()
		w.cli(append([]string{"mcp", "--http", "--token-file"}, flags...)...).exits(125).says(why)
	}
	refused("the sandbox can read it", "token")
	w.lacks("token")
	refused("the sandbox can read it", w.path("~/token"), "--read", w.path("~/token"))
	refused("one word", w.write("~/token", "short\n"))
	must(t, os.Chmod(w.write("~/token", first), 0o644))
	refused("private", w.path("~/token"))
}
