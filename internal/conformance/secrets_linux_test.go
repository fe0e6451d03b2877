package conformance

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const secretValue = "ghp_0nlyTheServerMaySeeThis1234567890ab"

// secretSite is a server for a.test and b.test that notes what it is sent.
type secretSite struct {
	*netServer
	w           *world
	certificate tls.Certificate

	mu   sync.Mutex
	keys []string
}

// newSecretSite serves handle, or else repeats each request's Authorization.
func (w *world) newSecretSite(handle http.HandlerFunc) *secretSite {
	s := &secretSite{w: w}
	s.certificate, _ = w.certify()
	s.netServer = w.serveWeb(func(out http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization")
		s.mu.Lock()
		s.keys = append(s.keys, key)
		s.mu.Unlock()
		if handle != nil {
			handle(out, r)
			return
		}
		out.Header().Set("Echo", key)
		_, _ = fmt.Fprintln(out, r.Proto, key)
	}, s.certificate)
	w.setenv("REAL", secretValue)
	return s
}

// flags gives a sandbox some tables of policy, and the site as $URL.
func (s *secretSite) flags(tables string, more ...string) []string {
	policy := s.w.write("~/site.toml", "[network]\nca_files = ['~/root.pem']\n"+tables)
	return append([]string{"--policy", policy, "--pin", "a.test=127.0.0.1", "--pin", "b.test=127.0.0.1",
		"--env", "URL=https://" + s.at("a.test")}, more...)
}

// received checks the Authorization of each request since the last call.
func (s *secretSite) received(want ...string) {
	s.w.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if fmt.Sprintf("%q", s.keys) != fmt.Sprintf("%q", want) {
		s.w.t.Fatalf("the server received %q, want %q", s.keys, want)
	}
	s.keys = nil
}

func secretFrom(source string) string {
	return "[[secrets]]\nenv = 'KEY'\nfrom = '" + source + "'\nhosts = ['a.test']\n"
}

const curlWithKey = `curl -sS -H "Authorization: Bearer $KEY" `

func TestSecretReachesOnlyTheServer(t *testing.T) {
	for name, client := range map[string]struct{ program, protocol, script string }{
		"curl h1": {"curl", "HTTP/1.1", curlWithKey + `-i --http1.1 "$URL"`},
		"curl h2": {"curl", "HTTP/2.0", curlWithKey + `-i --http2 "$URL"`},
		"node": {"node", "HTTP/1.1", `node -e 'fetch(process.env.URL, {headers: {authorization: "Bearer " + process.env.KEY}})
			.then(r => r.text()).then(console.log)'`},
		"node h2": {"node", "HTTP/2.0", `node -e 'const c = require("http2").connect(process.env.URL)
			c.request({authorization: "Bearer " + process.env.KEY}).on("end", () => c.close()).pipe(process.stdout)'`},
		"strict python": {"python3", "HTTP/1.1", `python3 -c '
import os, ssl, urllib.request as u
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
print(u.urlopen(u.Request(os.environ["URL"], headers={"Authorization": "Bearer " + os.environ["KEY"]}), context=strict).read())'`},
		// Go makes Basic credentials of the login in a URL.
		"go": {"probe", "HTTP/2.0", `probe net-get "https://user:$KEY@${URL#https://}"`},
		"java": {"java", "HTTP/2.0", `echo 'import java.net.http.*; class Get { public static void main(String[] args) throws Exception {
			var request = HttpRequest.newBuilder(new java.net.URI(args[0])).header("Authorization", "Bearer " + args[1]).build();
			System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body()); } }' > Get.java
			java -XX:TieredStopAtLevel=1 Get.java "$URL" "$KEY"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail)
			w.need(client.program)
			s := w.newSecretSite(nil)
			scheme, key := "Bearer ", secretValue
			if name == "go" {
				scheme, key = "Basic ", base64.StdEncoding.EncodeToString([]byte("user:"+secretValue))
			}
			w.sh(client.script, s.flags(secretFrom("env:REAL"))...).ok().
				shows(client.protocol+" "+scheme+strings.Repeat("*", len(key))).omits(key, "paddock:")
			s.received(scheme + key)
		})
	}
}

func TestSecretInGitCredentials(t *testing.T) {
	w := newWorld(t, anyShare)
	w.need("git")
	w.host("git init -q --bare ~/served/repo.git")
	backend := &cgi.Handler{
		Path: strings.TrimSpace(w.host("git --exec-path")) + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + w.path("~/served"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
	}
	s := w.newSecretSite(func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != secretValue {
			out.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(out, r)
	})
	script := `cd /tmp; URL=https://me:$KEY@${URL#https://}/repo.git; ` + cloneAndPush
	w.sh(script, s.flags(secretFrom("env:REAL")+"paths = ['/other.git']")...).exits(128).
		says("paddock: withheld a secret from "+s.at("a.test"), "only for /other.git", "site.toml:3")
	w.sh(script, s.flags(secretFrom("env:REAL")+"paths = ['/repo.git']")...).ok().prints("text\n")
	w.hostStatus("git -C ~/served/repo.git show main:file").ok().prints("text\n")
}

func TestSecretStaysWithItsHosts(t *testing.T) {
	for _, lacking := range []string{"", "nftables"} {
		t.Run("without "+lacking, func(t *testing.T) {
			w := newWorld(t, detail)
			w.need("curl")
			if lacking != "" {
				w.without(lacking)
			}
			s := w.newSecretSite(nil)
			plain := w.serveWeb(func(_ http.ResponseWriter, r *http.Request) {
				if key := r.Header.Get("Authorization"); !strings.HasPrefix(key, "Bearer ghp_paddock") {
					t.Errorf("plain HTTP carried %q", key)
				}
			})
			flags := s.flags(secretFrom("env:REAL"), "--allow", "b.test")
			w.sh(`printf %s "$KEY" > key; `+curlWithKey+`"$URL" https://`+s.at("b.test"), flags...).ok()
			s.received("Bearer "+secretValue, "Bearer "+w.host("cat key"))
			w.sh(curlWithKey+"http://"+plain.at("a.test")+"; false", flags...).exits(1).says("withheld", "not sent over TLS")
			w.saw(plain, 1)
		})
	}
}

func TestSecretNeedsAVerifiedServer(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("curl")
	s := w.newSecretSite(nil)
	flags := s.flags(secretFrom("env:REAL"))
	w.sh(curlWithKey+`"$URL"`, flags...).ok()
	s.received("Bearer " + secretValue)
	w.certify() // trusts another root
	for _, version := range []string{"--http1.1", "--http2"} {
		w.sh(curlWithKey+version+` -k -i --fail-with-body "$URL"`, flags...).fails().
			shows(" 502 ", "cannot be verified").says("could not reach "+s.at("a.test"), "network.ca_files")
	}
	s.received()
}

func TestSecretIsNowhereInside(t *testing.T) {
	w := newWorld(t)
	w.need("curl")
	s := w.newSecretSite(nil)
	w.write("token.txt", "\ufeff"+secretValue+" \r\n")
	w.setenv("KEY", secretValue)
	// Everything readable that the host side could have had a hand in.
	const dump = curlWithKey + `"$URL"; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/self/mountinfo 2> /dev/null
		find /run /tmp "$HOME" "$PWD" -type f ! -perm -u+x -exec cat {} + 2> /dev/null; true`
	passing := []string{"--env", "KEY", "--env", "REAL"}
	w.sh(dump, s.flags("allow = ['a.test']", passing...)...).ok().shows("KEY="+secretValue, secretValue+" \r\n")
	s.received("Bearer " + secretValue)
	w.sh(dump, s.flags(secretFrom("file:token.txt"), passing...)...).ok().
		shows("KEY=ghp_paddock", "BEGIN CERTIFICATE", `"secrets":[{"env":"KEY","hosts":["a.test"]`).
		says("left out the variable REAL").omits(secretValue, "PRIVATE KEY")
	s.received("Bearer " + secretValue)
	w.hostStatus("grep -rhF 'secrets KEY' ~/.local/state").ok().shows(`"kind":"secret"`, `"result":"allowed"`)
	w.hostStatus("grep -rlF -e " + secretValue + " -e 'PRIVATE KEY' ~/.local/state").exits(1)
}

func TestSecretPlaceholderIsStablePerWorkspace(t *testing.T) {
	w := newWorld(t, hostSide)
	flags := w.newSecretSite(nil).flags(secretFrom("env:REAL"))
	w.sh("echo $KEY > key", flags...).ok()
	first := w.host("cat key")
	w.setenv("REAL", "ghp_anotherValueAltogether")
	w.sh("echo $KEY", flags...).ok().prints(first)
	w.dir = w.path("~/other")
	must(t, os.Mkdir(w.dir, 0o755))
	w.sh("echo $KEY", flags...).ok().shows("ghp_paddock").omits(first)
}

func TestSecretIsReadAgainAfterItsTTL(t *testing.T) {
	for _, source := range []string{"file:~/token", "command:cat ~/token"} {
		t.Run(source[:4], func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.need("curl")
			s := w.newSecretSite(func(out http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(out, "was first-value") })
			w.write("~/token", "first-value\n")
			p := w.start(`while read n; do sleep 0.01; `+curlWithKey+`"$URL"; echo "done $n"; done`, s.flags(secretFrom(source)+"ttl = '1ms'")...)
			p.send("1\n").expect("done 1")
			w.write("~/token", "second-value\n")
			p.send("2\n").expect("done 2")
			must(t, os.Remove(w.path("~/token")))
			p.send("3\n").expect("KEY has passed its ttl and cannot be read again").expect("done 3")
			s.received("Bearer first-value", "Bearer second-value")
			p.signal(syscall.SIGTERM).wait().shows("was ***********").omits("-value")
		})
	}
}

func TestSecretSourcesThatFail(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.newSecretSite(nil)
	w.write("~/lines", secretValue+"\nX-Other: 1\n")
	must(t, os.Symlink(w.write("~/private", secretValue), w.path("planted")))
	for source, want := range map[string]struct {
		says    string
		noValue bool
	}{
		"env:UNSET":    {"$UNSET is not set", true},
		"file:~/none":  {"does not exist", true},
		"command:true": {"has no value", true},
		"command:echo $REAL; echo $REAL >&2; exit 3": {"exit status 3", true},
		"file:~/lines": {"more than one line", false},
		"file:planted": {"a sandbox could have made", false},
		"file:~":       {"not a regular file", false},
	} {
		w.sh("touch ran", s.flags(secretFrom(source))...).exits(125).says("secret KEY", "site.toml:3", want.says).omits(secretValue)
		w.lacks("ran")
		optional := w.sh(`echo "${KEY-none} $PADDOCK_POLICY_JSON"`, s.flags(secretFrom(source)+"optional = true")...)
		if want.noValue {
			optional.ok().shows("none {", `"allow":[]`).omits("paddock:")
		} else {
			optional.exits(125)
		}
	}
}
