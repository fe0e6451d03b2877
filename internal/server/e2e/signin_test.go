package e2e

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	signIn  = "POST /v1/paddock/sign_in"
	signOut = "POST /v1/paddock/sign_out"
	whoAmI  = "GET /v1/paddock/me"
)

// browserRoutes are only for a browser, so they are tried here and not with everyRoute.
var browserRoutes = []string{signIn, signOut}

// visitor sends what a browser would.
type visitor struct {
	*rig
	client *http.Client
	// header is names and values in turn. A later value beats an earlier one, and "" takes it away.
	header []string
	cookie *http.Cookie
	proof  string
}

func (r *rig) visitor(header ...string) *visitor {
	return &visitor{rig: r, client: servertest.HTTP, header: append([]string{"Origin", r.URL, "Sec-Fetch-Site", "same-origin"}, header...)}
}

func (v *visitor) open(request string, header ...string) *http.Response {
	v.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	ctx, cancel := context.WithTimeout(v.t.Context(), 2*time.Minute)
	v.t.Cleanup(cancel)
	out, err := http.NewRequestWithContext(ctx, method, v.URL+path, strings.NewReader(body))
	must(v.t, err)
	for pair := range slices.Chunk(slices.Concat(v.header, header), 2) {
		if out.Header.Set(pair[0], pair[1]); pair[1] == "" {
			out.Header.Del(pair[0])
		}
	}
	out.Host = out.Header.Get("Host")
	response, err := v.client.Do(out)
	must(v.t, err)
	return response
}

func (v *visitor) send(request string, header ...string) servertest.Response {
	v.t.Helper()
	response := v.open(request, header...)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	return servertest.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

func (v *visitor) signIn(key string) *visitor {
	v.t.Helper()
	response := v.send(signIn, "X-Api-Key", key)
	v.proof = decoded[wire.NewSignIn](v.t, response).Proof
	var err error
	v.cookie, err = http.ParseSetCookie(response.Header.Get("Set-Cookie"))
	must(v.t, err)
	v.header = append(v.header, "Cookie", v.cookie.Name+"="+v.cookie.Value, "X-Paddock-Proof", v.proof)
	return v
}

func TestASignInNeedsItsCookieAndItsProof(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{Config: "log.level = 'debug'"})
	admin, reader := r.visitor().signIn(r.Key), r.visitor().signIn(r.key("other", "read-only"))
	c := admin.cookie
	if !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.Secure || c.Domain != "" || c.MaxAge != 7*24*3600 || !strings.HasSuffix(r.URL, ":"+strings.TrimPrefix(c.Name, "paddock-")) {
		t.Errorf("got the cookie %s", c)
	}
	wantStatus(t, admin.send(whoAmI), 200, `"role":"admin"`)
	wantStatus(t, reader.send(whoAmI), 200, `"workspace":"other"`)
	wantStatus(t, reader.send(`POST /v1/vaults {"display_name": "a"}`), 403, "a member")

	for name, header := range map[string][]string{
		"the cookie alone":        {"X-Paddock-Proof", ""},
		"the proof alone":         {"Cookie", ""},
		"the cookie as the proof": {"X-Paddock-Proof", c.Value},
		"the proof as the cookie": {"Cookie", c.Name + "=" + admin.proof},
		"another's proof":         {"X-Paddock-Proof", reader.proof},
		"the cookie as a key":     {"X-Api-Key", c.Value},
		"the proof as a key":      {"X-Api-Key", admin.proof},
	} {
		if got := admin.send(whoAmI, header...); got.Status != 401 {
			t.Errorf("%s got %d %s", name, got.Status, got.Body)
		}
	}
	// Another port can put a cookie of the same name first.
	wantStatus(t, admin.send(whoAmI, "Cookie", c.Name+"="+reader.cookie.Value+"; "+c.Name+"="+c.Value), 200, `"role":"admin"`)

	wantStatus(t, admin.send(signIn), 403, "renew")
	wantStatus(t, r.visitor().send(signIn), 401, "key")
	wantStatus(t, r.visitor().send(signIn, "X-Api-Key", r.Key+"A"), 401, "no such")
	wantStatus(t, r.visitor().send(signOut, "X-Api-Key", r.Key), 400, "revoked instead")
	outpost := r.ok("POST", "/v1/environments", `{"name": "outpost", "config": {"type": "self_hosted"}}`)["id"].(string)
	worker := r.ok("POST", "/v1/paddock/keys", `{"role": "worker", "environment_id": "`+outpost+`"}`)["key"].(string)
	wantStatus(t, r.visitor().send(signIn, "X-Api-Key", worker), 403, "worker")

	first := r.visitor().send(signIn, "X-Api-Key", r.Key, "Idempotency-Key", "once")
	wantStatus(t, r.visitor().send(signIn, "X-Api-Key", r.Key, "Idempotency-Key", "once"), 409, "only once")
	api := r.description()
	api.check(t, api.routeOf(t, signIn), signIn, first)
	api.check(t, api.routeOf(t, signOut), signOut, reader.send(signOut))
	for _, request := range browserRoutes {
		wantStatus(t, admin.send(request+"?stray=1"), 400, "stray")
		wantStatus(t, admin.send(request+` {"stray": 1}`), 400, "stray")
	}

	r.Kill()
	r.start()
	wantStatus(t, admin.send(whoAmI), 200, `"role":"admin"`)
	r.wantNoCopy(r.Key, c.Value, admin.proof, decoded[wire.NewSignIn](t, first).Proof)
}

func TestOnlyTheConsolesOwnPagesUseASignIn(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	v, port := r.visitor().signIn(r.Key), r.URL[strings.LastIndex(r.URL, ":"):]
	const create = `POST /v1/vaults {"display_name": "a"}`
	for _, c := range []struct {
		refused string
		header  []string
	}{
		{"Origin", []string{"Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", ""}},
		{"Origin", []string{"Origin", "https://127.0.0.1" + port}},
		{"Origin", []string{"Origin", "null"}},
		{"Sec-Fetch-Site", []string{"Sec-Fetch-Site", "same-site"}},
		{"Sec-Fetch-Site", []string{"Sec-Fetch-Site", "cross-site"}},
		{"Sec-Fetch-Site", []string{"Sec-Fetch-Site", "none"}},
		{"Host", []string{"Host", "rebound.test" + port, "Origin", "http://rebound.test" + port}},
		{"Host", []string{"Host", "localhost.rebound.test", "Origin", "http://localhost.rebound.test"}},
		{"Host", []string{"Host", "rebound.test", "X-Forwarded-Host", "localhost"}},
	} {
		for _, request := range []string{whoAmI, create, signOut} {
			wantStatus(t, v.send(request, c.header...), 403, c.refused+":")
		}
		wantStatus(t, r.visitor("X-Api-Key", r.Key).send(signIn, c.header...), 403, c.refused+":")
		// A key is no browser's doing, and works from anywhere.
		wantStatus(t, r.visitor("X-Api-Key", r.Key).send(whoAmI, c.header...), 200, "admin")
	}
	wantStatus(t, v.send(create, "Origin", ""), 403, "Origin:")
	wantStatus(t, v.send("GET /v1/vaults", "Origin", ""), 200, `"data":[]`)
	for _, host := range []string{"localhost" + port, "[::1]" + port, "localhost:9000"} {
		wantStatus(t, v.send(create, "Host", host, "Origin", "http://"+host), 200, "")
	}
	preflight := r.visitor().send("OPTIONS /v1/vaults", "Origin", "http://127.0.0.1:1", "Access-Control-Request-Headers", "x-paddock-proof")
	if preflight.Status == 200 || preflight.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Errorf("a preflight got %v", preflight)
	}

	wantStatus(t, v.send("GET /console", "Host", "rebound.test"+port), 403, "console.public_url")
	for _, path := range []string{"/", "/console", "/console/sessions/any.thing"} {
		page := v.send("GET " + path)
		wantStatus(t, page, 200, "<title>Paddock</title>")
		wantTexts(t, slices.Repeat(page.Header["Content-Security-Policy"], 3), "default-src 'none'", "frame-ancestors 'none'", "trusted-types 'none'")
	}
	wantStatus(t, v.send("GET /console/licenses.txt"), 200, "preact")
	wantStatus(t, v.send("GET /console/console.js", "If-None-Match", v.send("GET /console/console.js").Header.Get("Etag")), 304, "")
}

func TestASignInUnderTLSIsSecure(t *testing.T) {
	t.Parallel()
	pair, client := selfSigned(t)
	own := serve(t, servertest.Options{Config: "tls = {cert_file = 'pair', key_file = 'pair'}", Files: map[string]string{"pair": "\ufeff" + strings.ReplaceAll(pair, "\n", "\r\n")}})
	direct := own.visitor()
	direct.client = client

	const public = "https://paddock.test"
	r := prepare(t, servertest.Options{})
	for _, bad := range []string{"public_url = 'http://paddock.test'", "public_url = 'https://paddock.test/a'", "public_url = 'paddock.test'", "sign_in = '0s'"} {
		r.Config = "[console]\n" + bad
		r.wantRefusal("console."+strings.Fields(bad)[0], "serve", "--listen", "127.0.0.1:0")
	}
	r.Config = "tls.ended_by_proxy = true\nconsole.public_url = 'https://Paddock.test:443/'"
	r.start()
	// A proxy passes Host on, or puts the server's own address there.
	for _, v := range []*visitor{direct, r.visitor("Origin", public, "Host", "paddock.test"), r.visitor("Origin", public)} {
		if c := v.signIn(v.Key).cookie; !c.Secure || !c.HttpOnly || !strings.HasPrefix(c.Name, "__Host-") {
			t.Errorf("got the cookie %s", c)
		}
		wantStatus(t, v.send("GET /console"), 200, "Paddock")
		wantStatus(t, v.send(whoAmI, "Origin", ""), 200, "admin")
		for _, origin := range []string{"http://paddock.test", public + ":8443", "https://sub.paddock.test"} {
			wantStatus(t, v.send(signOut, "Origin", origin), 403, "Origin:")
		}
		wantStatus(t, v.send(signOut), 200, "")
	}
	wantStatus(t, r.visitor().send("GET /console", "Host", "other.test"), 403, "Host:")
}

func TestASignInEndsWithItsStreams(t *testing.T) {
	t.Parallel()
	s := newStage(t, "")
	session := s.talk().id
	listen := func(v *visitor) (ended func()) {
		stream := v.open("GET /v1/sessions/" + session + "/events/stream")
		if stream.StatusCode != 200 {
			t.Fatalf("got %s", stream.Status)
		}
		return func() {
			t.Helper()
			_, err := io.ReadAll(stream.Body)
			must(t, err)
			must(t, stream.Body.Close())
			wantStatus(t, v.send(whoAmI), 401, "sign in again")
		}
	}
	doomed, crowded := s.key("default", "member"), s.key("default", "member")
	kept, leaving := s.visitor().signIn(s.Key), s.visitor().signIn(s.Key)
	left, revoked, pushedOut := listen(leaving), listen(s.visitor().signIn(doomed)), listen(s.visitor().signIn(crowded))

	if cookie := leaving.send(signOut).Header.Get("Set-Cookie"); !strings.HasPrefix(cookie, leaving.cookie.Name+"=;") || !strings.Contains(cookie, "Max-Age=0") {
		t.Errorf("signing out has set %q", cookie)
	}
	left()
	_, err := s.Run("keys", "revoke", doomed)
	must(t, err)
	revoked()
	second := s.visitor().signIn(crowded)
	for range 31 {
		s.visitor().signIn(crowded)
	}
	pushedOut()
	wantStatus(t, second.send(whoAmI), 200, "member")
	wantStatus(t, kept.send(whoAmI), 200, "admin")
	wantStatus(t, s.do("", "GET", "/metrics", ""), 200, "paddockd_http_streams 1") // that of talk

	s.Kill()
	s.Config += "[console]\nsign_in = '5s'\n"
	s.start()
	listen(s.visitor().signIn(s.Key))()
	wantStatus(t, kept.send(whoAmI), 200, "admin")
}
