package vault

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKeeper(t *testing.T) (k *Keeper, dir string) {
	dir = t.TempDir()
	db, err := store.OpenSQLite(dir + "/db")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	keyring, err := LoadKeyring(t.Context(), db, "", dir+"/key")
	must(t, err)
	return &Keeper{Keyring: keyring, DB: db, Route: func(string) outbound.Route { return outbound.Route{Dial: new(net.Dialer).DialContext} }}, dir
}

func (k *Keeper) put(t *testing.T, vaultID, id, auth string) error {
	return k.DB.Write(t.Context(), "ours", func(tx *store.Tx) error {
		if r, err := Find(tx, vaultID, id); err == nil {
			return k.Update(tx, r, json.RawMessage(auth))
		}
		return k.Create(tx, &Record{Credential: wire.Credential{ID: id, VaultID: vaultID, UpdatedAt: wire.Now()}}, json.RawMessage(auth))
	})
}

func TestASealOpensOnlyInItsPlace(t *testing.T) {
	k, _ := newKeeper(t)
	sealed, err := k.Seal("ours", "a", []byte("the value"))
	must(t, err)
	if got, err := k.Unseal("ours", "a", sealed); string(got) != "the value" || err != nil || bytes.Contains(sealed, got) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, place := range [][2]string{{"theirs", "a"}, {"ours", "b"}, {"our", "sa"}} {
		if _, err := k.Unseal(place[0], place[1], sealed); err == nil {
			t.Errorf("it opens for %q", place)
		}
	}
	for i := range sealed {
		changed := bytes.Clone(sealed)
		changed[i] ^= 1
		_, changedErr := k.Unseal("ours", "a", changed)
		if _, cutErr := k.Unseal("ours", "a", sealed[:i]); changedErr == nil || cutErr == nil {
			t.Errorf("it opens with byte %d changed or cut", i)
		}
	}
	sealed[0]++
	if _, err := k.Unseal("ours", "a", sealed); err == nil || !strings.Contains(err.Error(), "upgrade paddockd") {
		t.Errorf("a later format gives %v", err)
	}
}

func TestMasterKeysRotateAndAreMissed(t *testing.T) {
	k, dir := newKeeper(t)
	sealed, _ := k.Seal("ours", "a", []byte("old"))
	first, err := os.ReadFile(dir + "/key")
	must(t, err)
	must(t, os.Remove(dir+"/key"))
	load := func(content string, mode os.FileMode) (*Keyring, error) {
		must(t, os.WriteFile(dir+"/chosen", []byte(content), 0o600))
		must(t, os.Chmod(dir+"/chosen", mode))
		return LoadKeyring(t.Context(), k.DB, dir+"/chosen", dir+"/key")
	}
	second := base64.StdEncoding.EncodeToString(random(keySize)) + "\r\n"
	for content, want := range map[string]string{second: "need the master key", "": "holds no master key", "#\nshort": "chosen:2"} {
		if _, err := load(content, 0o600); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", content, err)
		}
	}
	if _, err := load(string(first), 0o644); err == nil {
		t.Error("a key that all can read was taken")
	}
	_, missing := LoadKeyring(t.Context(), k.DB, "", dir+"/key")
	if _, err := os.Stat(dir + "/key"); missing == nil || err == nil {
		t.Fatalf("a new key was made for an old database: %v", missing)
	}
	rotated, err := load("\ufeff"+second+" "+string(first), 0o640)
	must(t, err)
	if got, err := rotated.Unseal("ours", "a", sealed); string(got) != "old" {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = load(second+regexp.MustCompile(`lost \w+`).FindString(missing.Error()), 0o600)
	must(t, err)
}

func TestAuthIsCheckedWithoutQuotingASecret(t *testing.T) {
	k, _ := newKeeper(t)
	const bearer = `{"type":"static_bearer","mcp_server_url":"https://a.test/mcp","token":"SECRET-0123"}`
	const variable = `{"type":"environment_variable","secret_name":"KEY","secret_value":"SECRET-0123","networking":{"type":"limited","allowed_hosts":["*.a.test"]}}`
	must(t, k.put(t, "v", "bearer", bearer))
	must(t, k.put(t, "v", "variable", variable))
	for _, c := range []struct{ id, auth, from, to, want string }{
		{"new", bearer, "https://a.test/mcp", "https://A.test:443/mcp/", "already for"},
		{"new", bearer, "https://a.test", "https://me:SECRET@b.test", "auth.mcp_server_url"},
		{"new", bearer, "0123", `0123\r\nX: y`, "auth.token"},
		{"new", bearer, `"SECRET-0123"`, `["SECRET"]`, "auth.token: must be a string"},
		{"new", bearer, "token", "secret_value", "auth.secret_value: not supported"},
		{"new", variable, "KEY", "LD_PRELOAD", "auth.secret_name"},
		{"new", variable, "*.a.test", "a.test:443", "allowed_hosts[0]"},
		{"new", variable, `"*.a.test"`, "", "1 to 16 hosts"},
		{"new", variable, "}}", `},"injection_location":{"body":true}}`, "auth.injection_location.body: not supported"},
		{"bearer", bearer, "", "", "auth.mcp_server_url: cannot change"},
		{"bearer", variable, "", "", "auth.type: cannot change"},
		{"new", `{"type":"mcp_oauth","mcp_server_url":"https://b.test","access_token":"SECRET-0123","expires_at":"2001-01-01T00:00:00Z"}`, "", "", "in the future"},
	} {
		err := k.put(t, "v", c.id, strings.Replace(c.auth, c.from, c.to, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %s", c.to, err, c.want)
		}
	}

	must(t, k.put(t, "v", "variable", `{"type":"environment_variable","secret_value":"the-second"}`))
	must(t, k.put(t, "w", "later", variable))
	must(t, k.put(t, "x", "look-alike", strings.Replace(bearer, "a.test/mcp", "link.test", 1)))
	must(t, k.DB.Read(t.Context(), "ours", func(tx *store.Tx) error {
		got, err := k.Variables(tx, []string{"v", "w"})
		if len(got) != 1 || got[0].Value != "the-second" || got[0].Hosts[0] != "*.a.test" {
			t.Errorf("got %+v", got)
		}
		return err
	}))
	for _, c := range []struct{ workspace, vault, url, want string }{
		{"ours", "v", "https://a.test/mcp/", "SECRET-0123"}, {"ours", "v", "https://a.test/other", ""}, {"ours", "v", "http://a.test/mcp", ""},
		{"ours", "x", "https://LINK.test", "SECRET-0123"}, {"ours", "x", "https://lİnk.test", ""},
		{"ours", "w", "https://a.test/mcp", ""}, {"ours", "", "https://a.test/mcp", ""}, {"theirs", "v", "https://a.test/mcp", ""},
	} {
		if got, err := k.Tokens(c.workspace, []string{c.vault}).Token(t.Context(), c.url, ""); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

// issuer is an MCP server and its token endpoint, which takes each refresh token once.
type issuer struct {
	url string
	// during runs in each exchange.
	during func()

	mu     sync.Mutex
	issued int
	client string
}

func newIssuer(t *testing.T) *issuer {
	i, mux := &issuer{during: func() {}}, http.NewServeMux()
	s := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	tools := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: true})
	mux.HandleFunc("/mcp", func(out http.ResponseWriter, in *http.Request) {
		i.mu.Lock()
		valid := i.issued > 0 && in.Header.Get("Authorization") == fmt.Sprint("Bearer access-token-", i.issued)
		i.mu.Unlock()
		if !valid {
			http.Error(out, in.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(out, in)
	})
	mux.HandleFunc("POST /token", func(out http.ResponseWriter, in *http.Request) {
		i.during()
		i.mu.Lock()
		defer i.mu.Unlock()
		if got := in.PostFormValue("refresh_token"); got != fmt.Sprint("refresh-token-", i.issued) {
			http.Error(out, "invalid_grant "+got, http.StatusBadRequest)
			return
		}
		user, password, _ := in.BasicAuth()
		i.client = fmt.Sprint(user, "|", password, "|", in.PostFormValue("client_id"), "|", in.PostFormValue("client_secret"), "|", in.PostFormValue("scope"))
		i.issued++
		_, _ = fmt.Fprintf(out, `{"access_token":"access-token-%d","refresh_token":"refresh-token-%[1]d","expires_in":"3600"}`, i.issued)
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	i.url = site.URL
	return i
}

func (i *issuer) credential(auth string) string {
	return fmt.Sprintf(`{"type":"mcp_oauth","mcp_server_url":"%s/mcp","access_token":"access-token-0","refresh":
		{"client_id":"app","refresh_token":"refresh-token-0","token_endpoint":"%[1]s/token","scope":"read","token_endpoint_auth":%s}}`, i.url, auth)
}

func TestManySessionsShareOneRefresh(t *testing.T) {
	for auth, want := range map[string]string{
		`{"type":"none"}`: "||app||read",
		`{"type":"client_secret_post","client_secret":"a secret+"}`:  "||app|a secret+|read",
		`{"type":"client_secret_basic","client_secret":"a secret+"}`: "app|a+secret%2B|||read",
	} {
		k, _ := newKeeper(t)
		i := newIssuer(t)
		must(t, k.put(t, "v", "c", i.credential(auth)))
		for round := range 2 {
			var asking sync.WaitGroup
			for range 20 {
				asking.Go(func() {
					got, err := k.Tokens("ours", []string{"v"}).Token(t.Context(), i.url+"/mcp", fmt.Sprint("access-token-", round))
					if got != fmt.Sprint("access-token-", round+1) {
						t.Errorf("got %q, %v", got, err)
					}
				})
			}
			asking.Wait()
		}
		if i.issued != 2 || i.client != want {
			t.Errorf("%d refreshes, as %s", i.issued, i.client)
		}
	}
}

func TestARefreshOutlastsItsAskerAndYieldsToTheUser(t *testing.T) {
	k, _ := newKeeper(t)
	i := newIssuer(t)
	must(t, k.put(t, "v", "c", i.credential(`{"type":"none"}`)))
	tokens := k.Tokens("ours", []string{"v"})
	token := func(rejected, want string) {
		t.Helper()
		if got, err := tokens.Token(t.Context(), i.url+"/mcp", rejected); got != want {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
	ctx, giveUp := context.WithCancel(t.Context())
	i.during = giveUp
	_, _ = tokens.Token(ctx, i.url+"/mcp", "access-token-0") // either outcome is right
	k.Close()
	token("", "access-token-1")

	// One that has expired is renewed unasked.
	must(t, k.DB.Write(t.Context(), "ours", func(tx *store.Tx) error {
		r, _ := Find(tx, "v", "c")
		r.Credential.Auth.ExpiresAt = &r.Credential.UpdatedAt
		return Credentials.Put(tx, r)
	}))
	token("", "access-token-2")

	i.during = func() { _ = k.put(t, "v", "c", `{"type":"mcp_oauth","access_token":"the-users-own"}`) }
	token("access-token-2", "the-users-own")
	i.during = func() {}
	token("the-users-own", "access-token-4")
}

func TestValidate(t *testing.T) {
	k, _ := newKeeper(t)
	i := newIssuer(t)
	validate := func(vault, auth, want string) {
		t.Helper()
		must(t, k.put(t, vault, vault, auth))
		v, err := k.Validate(t.Context(), "ours", vault, vault)
		must(t, err)
		if got, _ := json.Marshal(v); !regexp.MustCompile(want).Match(got) || bytes.Contains(got, []byte("-token-")) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	whole := i.credential(`{"type":"none"}`)
	validate("a", whole, `"valid".*"mcp_probe":null,"refresh":{"status":"succeeded"`)
	validate("a", `{"type":"mcp_oauth"}`, `"valid".*"refresh":null`)
	validate("b", whole, `"invalid".*"initialize".*401.*"failed".*invalid_grant \*+`)
	bare, _, _ := strings.Cut(whole, `,"refresh"`)
	validate("c", bare+"}", `"invalid".*"no_refresh_token"`)
	validate("d", strings.Replace(whole, "/mcp", "/gone", 1), `"unknown".*404`)
}
