package image

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func TestReferencesMeanWhatTheyMeanToDocker(t *testing.T) {
	sum := digestOf(nil)
	for _, written := range []string{
		"debian", "debian:12", "acme/dev", "docker.io/debian", "index.docker.io/a/b:V_1.2-x", "ghcr.io/a/b/c:1",
		"localhost:5000/xy", "[::1]:5000/xy:1", "debian@" + sum, "a.test:1/xy:ignored@" + sum,
	} {
		want := strings.Replace(must(name.ParseReference(written)).Name(), "index.docker.io", dockerHub, 1)
		if got, err := parseReference(written); err != nil || got.String() != want {
			t.Errorf("%s: got %s (%v), want %s", written, got, err, want)
		}
	}
	for _, written := range []string{"", "Debian", "a:", "a:b:c", "a//b", "a.test/../b", "../b", "a.test/b?c", "u@a.test/b", "a@sha256:00", "https://a.test/b", "a.test:x/b"} {
		if got, err := parseReference(written); err == nil {
			t.Errorf("%q was taken for %s", written, got)
		}
	}
}

func TestPullByTagDigestAndPlatform(t *testing.T) {
	r := newRig(t)
	image := must(mutate.AppendLayers(imageOf("a", "b", "a"), layerOf("z", tarball.WithCompression(compression.ZStd))))
	got := r.gives(r.push("app:1", image), "a", "b", "a", "z")
	if !slices.Equal(got.Env, []string{"A=1"}) || got.ID != must(image.ConfigName()).String() {
		t.Errorf("got %+v", got)
	}
	r.gives(r.host+"/app@"+must(image.Digest()).String(), "a", "b", "a", "z")
	if r.builds.Load() != 1 {
		t.Errorf("one image under two names was built %d times", r.builds.Load())
	}

	on := func(file, arch, variant string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: imageOf(file), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch, Variant: variant}}}
	}
	others := mutate.AppendManifests(empty.Index, on("other", "s390x", ""))
	r.refuses(r.push("app:others", others), "it is for linux/s390x")
	r.gives(r.push("app:all", mutate.AppendManifests(others, on("later", runtime.GOARCH, "v9"), on("ours", runtime.GOARCH, ""))), "ours")
	r.refuses(r.push("app:foreign", must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "windows", Architecture: "amd64"}))), "it is for windows")
	r.refuses(r.host+"/app:absent", "does not have it")
}

func TestPullPolicy(t *testing.T) {
	r := newRig(t)
	app := r.push("app:1", imageOf("old"))
	quiet := func(do func()) {
		t.Helper()
		before := r.requests.Load()
		if do(); r.requests.Load() != before {
			t.Errorf("with pull = %q, the registry was asked", r.Pull)
		}
	}
	r.Pull = "never"
	quiet(func() { r.refuses(app, `container.pull is "never"`) })
	r.Pull = "missing"
	r.gives(app, "old")
	r.push("app:1", imageOf("new"))
	for _, r.Pull = range []string{"", "missing", "never"} {
		quiet(func() { r.gives(app, "old") })
	}
	r.Pull = "always"
	r.gives(app, "new")
	r.gives(app, "new")
	if r.builds.Load() != 2 {
		t.Errorf("two images took %d builds", r.builds.Load())
	}
}

func TestChangedPartsAreRefused(t *testing.T) {
	r := newRig(t)
	image := imageOf("a")
	r.push("app:1", image)
	app := r.host + "/app@" + must(image.Digest()).String()
	for _, part := range []v1.Hash{must(image.Digest()), must(image.ConfigName()), must(layerOf("a").Digest())} {
		r.front = func(w http.ResponseWriter, request *http.Request) bool {
			if strings.HasSuffix(request.URL.Path, part.Hex) {
				_, _ = w.Write([]byte("{}"))
			}
			return strings.HasSuffix(request.URL.Path, part.Hex)
		}
		r.refuses(app, "does not match its digest")
	}
	r.front = nil
	r.gives(app, "a")

	// The configuration is the cache's key, so it must not vouch for other layers.
	config := must(imageOf("b").ConfigFile())
	r.refuses(r.push("app:lying", lying{imageOf("c"), must(mutate.ConfigFile(empty.Image, config))}), "does not match its digest")

	for words, manifest := range map[string]string{
		"larger than 4 MiB":  strings.Repeat(" ", mostDocument+1),
		"larger than 64 GiB": fmt.Sprintf(`{"config":{"digest":%q},"layers":[{"digest":%[1]q,"size":%d}]}`, digestOf(nil), int64(1)<<62),
		"for a SHA-256":      `{"config":{"digest":"sha256:../../x"}}`,
		"not that of an OCI": `{"schemaVersion":1}`,
	} {
		r.front = func(w http.ResponseWriter, _ *http.Request) bool { return must(w.Write([]byte(manifest))) > 0 }
		r.refuses(r.host+"/app:bad", words)
	}
}

// lying has one image's layers and another's configuration.
type lying struct {
	v1.Image
	claimed v1.Image
}

func (l lying) RawConfigFile() ([]byte, error) { return l.claimed.RawConfigFile() }
func (l lying) ConfigName() (v1.Hash, error)   { return l.claimed.ConfigName() }
func (l lying) RawManifest() ([]byte, error) {
	return []byte(strings.Replace(string(must(l.Image.RawManifest())), must(l.Image.ConfigName()).Hex, must(l.ConfigName()).Hex, 1)), nil
}

func TestExpandIsBounded(t *testing.T) {
	for most, fits := range map[int64]bool{1536: true, 1535: false} {
		if _, _, err := expand(new(counter), must(layerOf("a").Compressed()), most); (err == nil) != fits {
			t.Errorf("at most %d bytes: %v", most, err)
		}
	}
}

func TestInterruptedPullIsTakenUpAgain(t *testing.T) {
	r := newRig(t)
	app := r.push("app:1", imageOf("a", "b"))
	var mu sync.Mutex
	asked, broken := map[string]int{}, attempts+1
	r.front = func(w http.ResponseWriter, request *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		_, sum, _ := strings.Cut(request.URL.Path, ":")
		if asked[sum]++; sum != must(layerOf("b").Digest()).Hex || asked[sum] > broken {
			return false
		}
		w.Header().Set("Content-Length", "100")
		return must(w.Write([]byte("short"))) > 0
	}
	r.refuses(app, "unexpected EOF")
	r.gives(app, "a", "b")
	if n := asked[must(layerOf("a").Digest()).Hex]; n != 1 {
		t.Errorf("the layer that had arrived was asked for %d times", n)
	}
}

func TestConcurrentStartsBuildOnce(t *testing.T) {
	r := newRig(t)
	app := r.push("app:1", imageOf("a"))
	var starts sync.WaitGroup
	for range 8 {
		starts.Go(func() { r.gives(app, "a") })
		starts.Go(func() { must(r.cache.Prune(false)) })
	}
	starts.Wait()
	if r.builds.Load() != 1 {
		t.Errorf("it was built %d times", r.builds.Load())
	}
}

func TestPruneKeepsWhatIsUsed(t *testing.T) {
	r := newRig(t)
	r.Pull = "always"
	old := r.gives(r.push("app:1", imageOf("old")), "old")
	app := r.push("app:1", imageOf("new"))
	r.gives(app, "new")
	open := must(r.get(r.push("app:open", imageOf("open"))))
	defer open.Close()
	linked := r.push("app:linked", imageOf("linked"))
	check(os.Link(r.gives(linked, "linked").Disk.Name(), r.home+"/link"))

	for all, want := range []string{old.ID, app} {
		if got := must(r.cache.Prune(all == 1)); !slices.Equal(got, []string{want}) {
			t.Errorf("removed %q, want %q", got, want)
		}
	}
	r.Pull = "never"
	r.refuses(app, "not on this machine")
	r.gives(linked, "linked")
	r.gives(r.host+"/app:open", "open")
}

func TestLogins(t *testing.T) {
	pair := base64.StdEncoding.EncodeToString([]byte("me:p:w"))
	for _, c := range []struct{ name, scheme, file, content string }{
		{"anonymous", "Bearer", "", ""},
		{"docker", "Bearer", ".docker/config.json", "\ufeff" + `{"auths":{"https://HOST/v1/":{"auth":"` + pair + `"}},"credsStore":"absent"}`},
		{"podman", "Basic", ".config/containers/auth.json", `{"auths":{"HOST":{"auth":"eDp5"},"HOST/team":{"auth":"` + pair + `"},"HOST/team/ap":{"auth":"eDp5"}}}`},
		{"helper", "Bearer", ".docker/config.json", `{"credHelpers":{"HOST":"test"}}`},
		{"store", "Basic", ".docker/config.json", `{"auths":{"HOST":{}},"credsStore":"test"}`},
		{"refresh", "Bearer", ".docker/config.json", `{"auths":{"HOST":{"identitytoken":"again"}}}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			app := r.push("team/app:1", imageOf("a"))
			r.write("bin/docker-credential-test", "#!/bin/sh\nread -r host\n[ $1$host = get"+r.host+` ] && echo '{"Username":"me","Secret":"p:w"}'`)
			store := r.serve(func(w http.ResponseWriter, request *http.Request) {
				if got := request.Header.Get("Authorization"); got != "" {
					t.Errorf("a redirect carried %q", got)
				}
				r.peer.ServeHTTP(w, request)
			})
			r.front = func(w http.ResponseWriter, request *http.Request) bool {
				given := request.Header.Get("Authorization")
				known := c.file == "" || given == "Basic "+pair || request.PostFormValue("refresh_token") == "again"
				switch {
				case request.URL.Path == "/token" && known && request.FormValue("scope")+request.FormValue("service") == "repository:team/app:pulla,b":
					_, _ = w.Write([]byte(`{"access_token":"granted"}`))
				case given == "Bearer granted", c.scheme == "Basic" && known:
					http.Redirect(w, request, "http://"+store+request.URL.Path, http.StatusTemporaryRedirect)
				default:
					w.Header().Set("Www-Authenticate", c.scheme+` service="a,b", realm="http://`+r.host+`/token"`)
					w.WriteHeader(http.StatusUnauthorized)
				}
				return true
			}
			if c.file != "" {
				r.refuses(app, "docker login "+r.host)
				r.write(c.file, strings.ReplaceAll(c.content, "HOST", r.host))
			}
			r.gives(app, "a")
		})
	}
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	for _, c := range []struct {
		registry, target string
		allowed          bool
	}{
		{"a.test", "https://b.test/x", true},
		{"a.test", "http://a.test/x", false},
		{"a.test", "http://127.0.0.1/x", false},
		{"a.test", "https://localhost:1/x", false},
		{"localhost:1", "http://[::1]:2/x", true},
		{"localhost:1", "http://a.test/x", false},
		{"localhost:1", "file:///etc/passwd", false},
	} {
		if err := (&client{ref: reference{host: c.registry}}).checkURL(must(url.Parse(c.target))); (err == nil) != c.allowed {
			t.Errorf("%s to %s: %v", c.registry, c.target, err)
		}
	}

	// Behind the host's proxy, the same registry is no longer on loopback.
	r := newRig(t)
	r.push("app:1", imageOf("a"))
	tunnels := make(chan string, 8)
	proxy := r.serve(func(w http.ResponseWriter, request *http.Request) {
		tunnels <- request.Method + " " + request.Host
		conn, _, err := http.NewResponseController(w).Hijack()
		check(err)
		defer conn.Close()
		_, _ = conn.Write([]byte("HTTP/1.1 200 OK\r\n\r\n"))
		_, _ = conn.Read(make([]byte, 1<<16))
		_, _ = conn.Write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
	})
	r.Host.Environ = append(r.Host.Environ, "HTTPS_PROXY=http://"+proxy)
	r.refuses("registry.test/app:1", "accepted only on loopback")
	if len(tunnels) != 1 || <-tunnels != "CONNECT registry.test:443" {
		t.Error("the proxy was not asked for exactly one tunnel")
	}
	r.gives(r.host+"/app:1", "a")
}
