package image

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// These names are Docker Hub's, so nothing here may pull.
func TestEngineAndRegistryKeepTheirOwnImages(t *testing.T) {
	r := newRig(t)
	r.Pull = "never"
	r.write("bin/podman", `#!/bin/sh
case "$*" in
"image inspect --format {{.Id}} -- acme/dev") /bin/cat "$HOME/id" ;;
"save --output "*) /bin/cp "$HOME/saved" "$3" ;;
*) exit 1 ;;
esac`)
	const short, full = "acme/dev", "docker.io/acme/dev"
	build := func(file string) {
		r.write("id", must(imageOf(file).ConfigName()).Hex)
		r.write("saved", dockerSave(imageOf(file)))
	}
	build("built")
	r.gives(short, "built")
	r.refuses(full, "not on this machine")

	check(os.Remove(r.home + "/id"))
	must(r.cache.Prune(true))
	asHub := r.Request
	asHub.ctx, asHub.pace = t.Context(), time.Hour
	check(must(r.cache.use()).Close())
	standIn := must(parseReference(r.push("dev:1", imageOf("pulled"))))
	must(r.cache.fetch(asHub, must(parseReference(full)).String(), asHub.registry(standIn), false)).Close()
	r.gives(short, "pulled")
	build("built again")
	r.gives(short, "built again")
	r.gives(full, "pulled")
	check(os.Remove(r.home + "/id"))
	r.gives(short, "built again")
	if SameName(short, full) || !SameName(short, short+":latest") {
		t.Error("a kept root would be taken for another's")
	}
}

func TestOneLoginIsChosenAmongSeveral(t *testing.T) {
	entry := func(key, password string) string {
		return `"` + key + `":{"username":"me","password":"` + password + `"}`
	}
	tokens := entry(hubServer+"access-token", "access") + "," + entry(hubServer+"refresh-token", "refresh")
	r := newRig(t)
	for _, c := range [][3]string{
		{"debian", tokens + "," + entry(hubServer, "right") + "," + entry("docker.io", "other"), "right"},
		{"debian", tokens, ""},
		{"z.test/app", entry("https://z.test", "other") + "," + entry("z.test", "right"), "right"},
		{"z.test/app", entry("https://z.test/v2/", "other") + "," + entry("https://z.test/v1/", "right"), "right"},
	} {
		r.write(".docker/config.json", `{"auths":{`+c[1]+`}}`)
		for range 30 {
			if got := must(findLogin(t.Context(), r.Host, must(parseReference(c[0])))); got.password != c[2] {
				t.Fatalf("%s: chose %q", c[1], got.password)
			}
		}
	}
}

// A process reads its roots once, so each pull is made by another.
func TestPullOverTLS(t *testing.T) {
	r := newRig(t)
	if app := os.Getenv("IMAGE_TO_PULL"); app != "" {
		r.gives(app, "a")
		return
	}
	r.push("app:1", imageOf("a"))
	server := httptest.NewUnstartedServer(r.peer)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	pull := func(env ...string) ([]byte, error) {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append([]string{"IMAGE_TO_PULL=" + server.Listener.Addr().String() + "/app:1"}, env...)
		return cmd.CombinedOutput()
	}
	if out, err := pull(); err == nil || !strings.Contains(string(out), "certificate") {
		t.Errorf("with an unknown certificate: %v\n%s", err, out)
	}
	root := r.write("root.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	if out, err := pull("SSL_CERT_FILE=" + root); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestUnpackingShowsProgress(t *testing.T) {
	r := newRig(t)
	told, tell := context.WithTimeout(t.Context(), time.Minute)
	defer tell()
	r.pace, r.Progress = time.Millisecond, func(line string) {
		if strings.HasPrefix(line, "making a disk") && strings.HasSuffix(line, " MB so far") {
			tell()
		}
	}
	build := r.Build
	r.Build = func(layers, disk *os.File) error {
		<-told.Done()
		return build(layers, disk)
	}
	if r.gives(r.push("app:1", imageOf("a")), "a"); !errors.Is(told.Err(), context.Canceled) {
		t.Error("nothing was said while the disk was made")
	}
}

func TestEachStepCanBeInterrupted(t *testing.T) {
	for _, step := range []string{"pulling", "checking", "waiting", "reading"} {
		r := newRig(t)
		request := r.Request
		request.Name = r.push("app:1", imageOf("a"))
		ctx, interrupt := context.WithCancel(t.Context())
		request.Progress = func(line string) {
			if strings.HasPrefix(line, step) {
				interrupt()
			}
		}
		release := func() {}
		switch step {
		case "pulling":
			r.front = func(_ http.ResponseWriter, asked *http.Request) bool {
				if strings.HasSuffix(asked.URL.Path, must(layerOf("a").Digest()).Hex) {
					<-ctx.Done()
				}
				return false
			}
		case "waiting":
			check(must(r.cache.use()).Close())
			release = must(r.cache.work(ctx, request.Name, nil)).close
		case "reading":
			request.Name = "file:" + r.write("root.tar", string(tarOf("a")))
		}
		_, err := r.cache.Get(ctx, request)
		release()
		interrupt()
		if left := must(filepath.Glob(r.cache.dir + "/work/*.scratch")); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Errorf("%s: got %v, and %q is left", step, err, left)
		}
		if kept := must(filepath.Glob(r.cache.dir + "/work/*.blobs/*")); step == "checking" && len(kept) != 1 {
			t.Errorf("of the layers that had arrived, %q are kept", kept)
		}
		r.gives(request.Name, "a")
	}
}
