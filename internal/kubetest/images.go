package kubetest

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Every node has these images. None is ever pulled.
const (
	// BusyboxImage holds busybox's programs in /bin, and nothing else.
	BusyboxImage = "localhost/paddock-test-busybox:1"
	// HostImage holds this machine's /usr: bash, git, curl, Python and the rest.
	HostImage = "localhost/paddock-test-host:1"
)

// The layers of those images.
const (
	BusyboxLayer = "busybox"
	HostLayer    = "host"
)

// Image is one to be loaded.
type Image struct {
	// Layers are the constants above, or what AddLayer has returned, lowest first.
	Layers []string
	Config v1.Config
}

// LayerDir returns where the node reads a layer. It caches what it has read for good.
func (n *Node) LayerDir(layer string) string { return filepath.Join(n.Dir, "share", "layers", layer) }

// AddLayer makes a layer of copies: each key is a path in the image, and its value a file or directory here.
func (n *Node) AddLayer(files map[string]string) (string, error) {
	layer := rand.Text()
	for to, from := range files {
		script := `umask 022; mkdir -p "$(dirname "$2")" && cp -aHT -- "$1" "$2" && chmod a+rX "$2"`
		if out, err := exec.Command("sh", "-c", script, "sh", from, filepath.Join(n.LayerDir(layer), to)).CombinedOutput(); err != nil {
			return "", fmt.Errorf("copy %s: %w\n%s", from, err, out)
		}
	}
	return layer, nil
}

// Load gives the node images, by name. Hashing and unpacking are slow under emulation. So each
// layer that is imported holds only its own name, and the node then mounts the real one over it.
func (n *Node) Load(images map[string]Image) error {
	built := map[name.Reference]v1.Image{}
	for title, image := range images {
		tag, err := name.NewTag(title)
		if err != nil {
			return err
		}
		if built[tag], err = image.build(); err != nil {
			return err
		}
	}
	archive := rand.Text() + ".tar"
	if err := tarball.MultiRefWriteToFile(filepath.Join(n.Dir, "share", archive), built); err != nil {
		return err
	}
	_, err := n.Shell("flock /run/load.lock sh /mnt/host/machine/load /mnt/host/" + archive)
	return err
}

func (i Image) build() (v1.Image, error) {
	if len(i.Config.Env) == 0 {
		i.Config.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: i.Config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	for _, id := range i.Layers {
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		headerErr := archive.WriteHeader(&tar.Header{Name: ".layer", Mode: 0o644, Size: int64(len(id))})
		_, err := io.WriteString(archive, id)
		if err := errors.Join(headerErr, err, archive.Close()); err != nil {
			return nil, err
		}
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data.Bytes())), nil })
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// guests has a loader for each image that LoadGuest was asked for.
var guests sync.Map

// LoadGuest loads an image of the guest with this build of paddock, and returns its name.
func (n *Node) LoadGuest(paddock string) (string, error) {
	data, err := os.ReadFile(paddock)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	title := fmt.Sprintf("localhost/paddock-guest:%x", sum[:6])
	load, _ := guests.LoadOrStore(title, sync.OnceValue(func() error {
		layer, err := n.AddLayer(map[string]string{"/paddock": paddock})
		if err != nil {
			return err
		}
		return n.Load(map[string]Image{title: {[]string{layer}, v1.Config{Entrypoint: []string{"/paddock"}, User: "65532:65532"}}})
	}))
	return title, load.(func() error)()
}
