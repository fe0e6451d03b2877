package conformance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

const npmToken = "npm_realTokenThatStaysOutside"

// npmRegistry serves @acme/tiny under /npm/, and only with the right login.
type npmRegistry struct {
	*netServer
	flags []string

	mu sync.Mutex
	// admitted has the method and path of each request that held the login.
	admitted []string
}

func (w *world) serveRegistry(authorization string) *npmRegistry {
	w.t.Helper()
	w.need("npm", "node", "tar", "curl")
	w.write("~/package/package.json", `{"name": "@acme/tiny", "version": "1.0.0"}`)
	w.write("~/package/index.js", "module.exports = 42\n")
	w.host("cd; tar czf tiny.tgz package")
	tarball, err := os.ReadFile(w.path("~/tiny.tgz"))
	must(w.t, err)
	certificate, trust := w.certify()
	// A cafile in the machine's own npmrc would replace every other root.
	r := &npmRegistry{flags: []string{
		"-p", "node", trust, "--pin", "a.test=127.0.0.1", "--pin", "b.test=127.0.0.1", "--env", "NPM_CONFIG_GLOBALCONFIG=/dev/null",
	}}
	r.netServer = w.serveWeb(func(out http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != authorization {
			http.Error(out, "{}", http.StatusUnauthorized)
			return
		}
		r.mu.Lock()
		r.admitted = append(r.admitted, request.Method+" "+request.URL.Path)
		r.mu.Unlock()
		switch request.URL.Path {
		case "/npm/tiny.tgz":
			_, _ = out.Write(tarball)
		case "/npm/@acme/tiny":
			_, _ = fmt.Fprintf(out, `{"name": "@acme/tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
				{"name": "@acme/tiny", "version": "1.0.0", "dist": {"tarball": "https://%s/npm/tiny.tgz"}}}}`, request.Host)
		default:
			_, _ = fmt.Fprint(out, "{}")
		}
	}, certificate)
	w.write("package.json", `{"name": "mine", "version": "1.0.0", "dependencies": {"@acme/tiny": "1"}}`)
	return r
}

// config returns an .npmrc. REGISTRY in login stands for the registry's prefix.
func (r *npmRegistry) config(login string) string {
	return strings.ReplaceAll("\xef\xbb\xbf; mine\r\nregistry=https:REGISTRY\r\n@acme:registry = \"https:REGISTRY\"\r\n"+
		"update-notifier=false\r\nfetch-retries=0\r\n"+login, "REGISTRY", "//"+r.at("a.test")+"/npm/")
}

func (r *npmRegistry) admittedTo(request string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.admitted, request)
}

func TestNpmrcInstallsWithoutTheRealLogin(t *testing.T) {
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	basic := encode("ada:" + npmToken)
	for name, c := range map[string]struct{ login, header string }{
		"token":    {"REGISTRY:_authToken=${NPM_TOKEN}", "Bearer " + npmToken},
		"auth":     {"REGISTRY:_auth=" + basic, "Basic " + basic},
		"password": {"REGISTRY:username=ada\nREGISTRY:_password=" + encode(npmToken), "Basic " + basic},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, outside)
			r := w.serveRegistry(c.header)
			w.setenv("NPM_TOKEN", npmToken)
			w.write("~/.npmrc", r.config(c.login))
			w.sh("npm install && env && cat ~/.npmrc && grep -rah '' ~ /run/paddock/npmrc", r.flags...).
				ok().shows("@acme:registry").omits(npmToken, basic, encode(npmToken), "paddock: ")
			w.holds("node_modules/@acme/tiny/index.js", "module.exports = 42\n")
			if !r.admittedTo("POST /npm/-/npm/v1/security/advisories/bulk") {
				t.Error("npm's audit went without the login")
			}
		})
	}
}

func TestNpmrcTokenOnlyReadsItsRegistry(t *testing.T) {
	w := newWorld(t, hostSide)
	r := w.serveRegistry("Bearer " + npmToken)
	w.write("~/.npmrc", r.config("REGISTRY:_authToken="+npmToken))
	w.sh(fmt.Sprintf(`for url in %s/npm/within %[1]s/beside %s/npm/elsewhere; do
		curl -s -H "Authorization: Bearer $(sed -n 's/.*_authToken=//p' ~/.npmrc)" https://$url; done; npm publish`,
		r.at("a.test"), r.at("b.test")), append(r.flags, "--allow", "b.test")...).fails().says("npm.publish = true")
	if !r.admittedTo("GET /npm/within") || r.admittedTo("GET /beside") || r.admittedTo("GET /npm/elsewhere") || r.admittedTo("PUT /npm/mine") {
		t.Fatalf("the token went with %q", r.admitted)
	}
	w.sh("npm publish", append(r.flags, "--policy", w.write("~/publish.toml", "npm.publish = true"))...).ok()
	if !r.admittedTo("PUT /npm/mine") {
		t.Errorf("the token went only with %q", r.admitted)
	}
}

func TestNpmrcOpensNoPrivateAddress(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP(privateAddress, greetClient)
	w.need("curl")
	address := s.at(privateAddress)
	w.write("~/.npmrc", "registry=https://"+address+"\n//"+address+"/:_authToken="+npmToken)
	w.sh("curl -fsS https://"+address, "-p", "node").fails().says("private address", "--allow "+address)
	w.saw(s, 0)
	w.sh("curl -fsS https://"+address, "-p", "node", "--allow", address)
	eventually(t, "the server is reached", func() bool { return s.seen.Load() > 0 })
}

func TestNpmrcIsOnlyTheUsersOwn(t *testing.T) {
	w := newWorld(t, hostSide)
	const show = `echo "$PADDOCK_POLICY_JSON"; cat ~/.npmrc; true`
	config := "registry=http://a.test\n//a.test/:_authToken=" + npmToken
	w.write(".npmrc", config)
	w.sh(show, "-p", "node").ok().shows("registry.npmjs.org:443").omits("a.test")
	w.setenv("NPM_CONFIG_USERCONFIG", w.path(".npmrc"))
	w.sh(show, "-p", "node").ok().says("a sandbox could have written it").omits("a.test")
	w.setenv("NPM_CONFIG_USERCONFIG", w.write("~/own", config))
	w.sh(show, "-p", "node").ok().shows("a.test:80").says("own:2: the login is left out", "http://").omits("_authToken")
	w.sh(show, "-p", "node", "--hide", "~/own").ok().omits("a.test")
	w.sh(show).ok().omits("a.test")
}
