package image

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/state"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// rig is a user with no engine on PATH, and a registry on loopback.
type rig struct {
	*testing.T
	home  string
	cache Cache
	Request
	host             string
	requests, builds atomic.Int32
	// front, if set, may answer in the registry's place.
	front func(http.ResponseWriter, *http.Request) bool
	peer  http.Handler
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, home: t.TempDir(), peer: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
	r.cache = Open(state.Dirs{Cache: r.home + "/cache"})
	r.host = r.serve(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		if r.front == nil || !r.front(w, request) {
			r.peer.ServeHTTP(w, request)
		}
	})
	r.Request = Request{
		Workspace: r.home + "/project", Progress: func(string) {},
		Host: hostcmd.Runner{
			Environ:  []string{"HOME=" + r.home, "PATH=" + r.home + "/bin"},
			Writable: func(path string) bool { return hostpath.Within(path, r.Workspace) || hostpath.Within(path, "/run") },
		},
		// The disk is then the layers themselves, for a test to read.
		Build: func(layers, disk *os.File) error {
			r.builds.Add(1)
			_, err := io.Copy(disk, layers)
			return err
		},
	}
	return r
}

func (r *rig) serve(handler http.HandlerFunc) (host string) {
	server := httptest.NewServer(handler)
	r.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (r *rig) write(path, content string) string {
	path = filepath.Join(r.home, path)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o700))
	return path
}

func tarOf(files ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, file := range files {
		check(w.WriteHeader(&tar.Header{Name: file, Mode: 0o644}))
	}
	check(w.Close())
	return out.Bytes()
}

func layerOf(file string, options ...tarball.LayerOption) v1.Layer {
	return must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(tarOf(file))), nil }, options...))
}

// imageOf has a layer for each file.
func imageOf(files ...string) v1.Image {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: []string{"A=1", "malformed"}},
	}))
	for _, file := range files {
		image = must(mutate.AppendLayers(image, layerOf(file)))
	}
	return image
}

func (r *rig) push(tag string, image remote.Taggable) string {
	check(remote.Push(must(name.ParseReference(r.host+"/"+tag)), image))
	return r.host + "/" + tag
}

func (r *rig) get(name string) (*Image, error) {
	request := r.Request
	request.Name = name
	return r.cache.Get(r.Context(), request)
}

// gives checks the first file of each layer.
func (r *rig) gives(name string, files ...string) *Image {
	r.Helper()
	image, err := r.get(name)
	if err != nil {
		r.Errorf("%s: %v", name, err)
		return &Image{}
	}
	defer image.Close()
	var got []string
	for rest := must(io.ReadAll(image.Disk)); binary.BigEndian.Uint64(rest) != 0; rest = rest[8+binary.BigEndian.Uint64(rest):] {
		got = append(got, must(tar.NewReader(bytes.NewReader(rest[8:])).Next()).Name)
	}
	if strings.Join(got, " ") != strings.Join(files, " ") {
		r.Errorf("%s has the layers %q, want %q", name, got, files)
	}
	return image
}

func (r *rig) refuses(name, words string) {
	r.Helper()
	image, err := r.get(name)
	image.Close()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Count(err.Error(), "\n") != 1 {
		r.Errorf("%s: got %v, want %q and a line of advice", name, err, words)
	}
}
