package oauthtest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// Mark begins every token and generated secret, so that a test can search for them.
const Mark = "tracker-secret-"

type client struct{ secret, method, redirect string }

type grant struct{ user, client, challenge, redirect, resource string }

// consent posts to its own address, which has the request.
const consent = `<!doctype html><html lang="en"><title>Tracker</title><link rel="icon" href="data:,"><form method="post">
<label>User <input name="user" value="ada"></label>
<button name="choice" value="allow">Allow</button> <button name="choice" value="deny">Deny</button>
<button name="choice" value="impostor">Answer as another issuer</button></form>`

func (s *Site) serveProvider(mux *http.ServeMux) {
	mux.HandleFunc("GET "+cmp.Or(s.quirks.ProviderPath, "/.well-known/oauth-authorization-server"), func(out http.ResponseWriter, _ *http.Request) {
		s.answer(out, "provider", Document{
			"issuer": s.Issuer, "authorization_endpoint": s.provider + "/authorize?tenant=a", "token_endpoint": s.provider + "/token",
			"registration_endpoint": s.provider + "/register", "code_challenge_methods_supported": []string{"S256"},
			"token_endpoint_auth_methods_supported": []string{"none", "client_secret_basic"}, "authorization_response_iss_parameter_supported": true,
		})
	})
	mux.HandleFunc("POST /register", s.register)
	mux.HandleFunc("/authorize", s.authorize)
	mux.HandleFunc("POST /token", func(out http.ResponseWriter, in *http.Request) { s.answer(out, "token", s.token(in)) })
	// These are for tests in other languages.
	mux.HandleFunc("POST /test/expire", func(_ http.ResponseWriter, in *http.Request) { s.Expire(in.FormValue("revoke") != "") })
	mux.HandleFunc("GET /test/seen", func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, s.Seen()) })
}

func (s *Site) register(out http.ResponseWriter, in *http.Request) {
	var asked struct {
		Redirects []string `json:"redirect_uris"`
		Method    string   `json:"token_endpoint_auth_method"`
		Kind      string   `json:"application_type"`
	}
	if json.NewDecoder(in.Body).Decode(&asked) != nil || len(asked.Redirects) != 1 || strings.HasPrefix(asked.Redirects[0], "http:") != (asked.Kind == "native") {
		s.answer(out, "", Document{"error": "invalid_client_metadata"})
		return
	}
	id, made := "client-"+rand.Text(), client{method: asked.Method, redirect: asked.Redirects[0]}
	document := Document{"client_id": id, "token_endpoint_auth_method": made.method}
	if made.method != "none" {
		made.secret = Mark + rand.Text()
		document["client_secret"] = made.secret
	}
	s.mu.Lock()
	s.clients[id], s.seen = made, append(s.seen, "register")
	s.mu.Unlock()
	s.answer(out, "client", document)
}

func (s *Site) authorize(out http.ResponseWriter, in *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := in.URL.Query()
	asked := grant{in.PostFormValue("user"), q.Get("client_id"), q.Get("code_challenge"), q.Get("redirect_uri"), q.Get("resource")}
	known, ok := s.clients[asked.client]
	if !ok || asked.redirect != cmp.Or(known.redirect, asked.redirect) || q.Get("tenant") != "a" || q.Get("response_type") != "code" ||
		q.Get("code_challenge_method") != "S256" || asked.resource == "" || !strings.HasPrefix(s.MCP, asked.resource) {
		http.Error(out, "this request is wrong", http.StatusBadRequest)
		return
	}
	if in.Method == http.MethodGet {
		_, _ = io.WriteString(out, consent)
		return
	}
	back, choice := url.Values{"state": {q.Get("state")}, "iss": {s.Issuer}}, in.PostFormValue("choice")
	if choice == "deny" {
		back.Set("error", "access_denied")
		back.Set("error_description", "<img src=x onerror=alert(1)> said no")
	} else {
		back.Set("code", "code-"+rand.Text())
		s.codes[back.Get("code")] = asked
	}
	if choice == "impostor" {
		back.Set("iss", s.Issuer+"/another")
	}
	http.Redirect(out, in, asked.redirect+"?"+back.Encode(), http.StatusSeeOther)
}

func (s *Site) token(in *http.Request) Document {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := in.PostFormValue("grant_type")
	s.seen = append(s.seen, kind)
	id, secret, method := in.PostFormValue("client_id"), in.PostFormValue("client_secret"), "none"
	if user, password, ok := in.BasicAuth(); ok {
		id, _ = url.QueryUnescape(user)
		secret, _ = url.QueryUnescape(password)
		method = "client_secret_basic"
	} else if secret != "" {
		method = "client_secret_post"
	}
	if known, ok := s.clients[id]; !ok || known.secret != secret || method != cmp.Or(known.method, method) {
		return Document{"error": "invalid_client", "error_description": "not " + secret}
	}
	from, value := s.renewals, in.PostFormValue("refresh_token")
	if kind == "authorization_code" {
		from, value = s.codes, in.PostFormValue("code")
	}
	held, ok := from[value]
	delete(from, value)
	if sum := sha256.Sum256([]byte(in.PostFormValue("code_verifier"))); kind == "authorization_code" {
		ok = ok && held.challenge == base64.RawURLEncoding.EncodeToString(sum[:]) && held.redirect == in.PostFormValue("redirect_uri")
	}
	if ok = ok && held.client == id && held.resource == in.PostFormValue("resource"); !ok && (value == "" || value != s.quirks.Code) {
		return Document{"error": "invalid_grant", "error_description": "not " + value + " with " + in.PostFormValue("code_verifier")}
	}
	access, renewal := Mark+rand.Text(), Mark+rand.Text()
	s.access[access], s.renewals[renewal] = held, held
	return Document{"access_token": access, "refresh_token": renewal, "token_type": "Bearer", "expires_in": 3600}
}

// Choose presses a button of the consent page, which is allow, deny or impostor. It returns where the browser would go.
func Choose(t testing.TB, page, choice string) *url.URL {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, page, strings.NewReader("user=ada&choice="+choice))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	back, err := response.Location()
	if err != nil {
		t.Fatalf("the provider has answered %d to %s", response.StatusCode, page)
	}
	return back
}
