package image

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func dockerSave(images ...v1.Image) string {
	var out bytes.Buffer
	tagged := map[name.Reference]v1.Image{}
	for _, image := range images {
		tagged[must(name.NewTag("app:"+must(image.Digest()).Hex))] = image
	}
	check(tarball.MultiRefWrite(tagged, &out))
	return out.String()
}

func (r *rig) ociSave(images ...v1.Image) string {
	dir := must(layout.Write(r.TempDir(), empty.Index))
	for _, image := range images {
		check(dir.AppendImage(image))
	}
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	check(w.AddFS(os.DirFS(string(dir))))
	check(w.Close())
	return out.String()
}

func TestArchives(t *testing.T) {
	r := newRig(t)
	r.gives("file:"+r.write("docker.tar", dockerSave(imageOf("a", "b", "a"))), "a", "b", "a")
	r.gives("file:"+r.write("oci.tar", r.ociSave(imageOf("c", "d"))), "c", "d")
	r.gives("file:"+r.write("my root.tar", string(tarOf("./bin/sh", "manifest.json"))), "./bin/sh")
	r.write("root.tgz", string(must(io.ReadAll(must(layerOf("app").Compressed())))))
	r.gives("file:~/root.tgz", "app")

	before := r.builds.Load()
	r.gives("file:../root.tgz", "app")
	if r.builds.Load() != before {
		t.Error("an unchanged archive was built again")
	}
	r.gives("file:"+r.write("root.tgz", string(tarOf("changed"))), "changed")

	r.refuses("file:"+r.write("two.tar", dockerSave(imageOf("a"), imageOf("b"))), "several images")
	r.refuses("file:"+r.write("two.tar", r.ociSave(imageOf("a"), imageOf("b"))), "several images")
	r.refuses("file:"+r.write("empty.tar", ""), "not a whole tar")
	r.refuses("file:"+r.write("text.tar", "hello"), "not a whole tar")
	r.refuses("file:"+r.write("root.txz", "\xfd7zXZ\x00"), "xz")
	r.refuses("file:~/absent.tar", "no such file")
	r.refuses("file:"+r.home, "not a regular file")
}

func TestArchiveThatASandboxCanWriteNeedsItsDigest(t *testing.T) {
	r := newRig(t)
	r.write("project/root.tar", string(tarOf("mine")))
	r.refuses("file:root.tar", "a sandbox can write")
	pinned := "file:root.tar@" + digestOf(tarOf("mine"))
	r.gives(pinned, "mine")

	r.write("project/root.tar", string(tarOf("planted")))
	r.gives(pinned, "mine")
	must(r.cache.Prune(true))
	r.refuses(pinned, "does not match its digest")
}

func TestImageOfAnEngine(t *testing.T) {
	r := newRig(t)
	r.refuses("paddock-default", "no container engine here has it")
	engine := `#!/bin/sh
case "$*" in
"image inspect --format {{.Id}} -- paddock-default") /bin/cat "$HOME/id" ;;
"save --output "*) /bin/cp "$HOME/saved" "$3" ;;
*) exit 1 ;;
esac`
	build := func(file string) {
		r.write("id", must(imageOf(file).ConfigName()).Hex+"\n")
		r.write("saved", dockerSave(imageOf(file)))
	}
	build("first")
	r.Host.Environ[1] += ":" + r.Workspace
	r.write("project/docker", engine)
	r.refuses("paddock-default", "no container engine here has it")

	r.write("bin/podman", engine)
	r.gives("paddock-default", "first")
	build("second")
	r.Pull = "always"
	r.gives("paddock-default", "second")
	check(os.Remove(r.home + "/bin/podman"))
	r.gives("paddock-default", "second")
}
