package conformance

import (
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/state"
)

// No pass has both an engine and a VM, so this stops at the layers that a VM would unpack.
func TestImageForAVMComesFromAnEngine(t *testing.T) {
	w := newWorld(t).only("container")
	busybox, err := os.ReadFile(findProgram("busybox"))
	must(t, err)
	w.engine("save", "--output", w.path("~/saved.tar"), busyboxImage).ok()
	names := []string{busyboxImage, "file:~/saved.tar"}
	if w.on("podman") {
		w.engine("save", "--format", "oci-archive", "--output", w.path("~/oci.tar"), busyboxImage).ok()
		names = append(names, "file:~/oci.tar")
	}
	for _, name := range names {
		got, err := image.Open(state.Dirs{Cache: t.TempDir()}).Get(t.Context(), image.Request{
			Name: name, Pull: "never", Engine: current.name, Progress: func(string) {},
			Host: hostcmd.Runner{Environ: w.env, Writable: func(string) bool { return false }},
			Build: func(layers, disk *os.File) error {
				_, err := io.Copy(disk, layers)
				return err
			},
		})
		must(t, err)
		layers, err := io.ReadAll(got.Disk)
		if got.Close(); err != nil || !bytes.Contains(layers, busybox) {
			t.Errorf("%s lacks busybox (%v)", name, err)
		}
	}
}
