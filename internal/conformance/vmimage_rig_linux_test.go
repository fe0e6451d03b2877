package conformance

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	ociremote "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// tarEntry is a directory if its name ends in a slash, and a file unless its header says otherwise.
type tarEntry struct {
	tar.Header
	content string
}

func tarFile(name, content string) tarEntry {
	return tarEntry{tar.Header{Name: name, Mode: 0o755}, content}
}

func tarLink(kind byte, name, target string) tarEntry {
	return tarEntry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func makeTar(t *testing.T, entries ...tarEntry) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, entry := range entries {
		entry.Size = int64(len(entry.content))
		must(t, archive.WriteHeader(&entry.Header))
		_, _ = io.WriteString(archive, entry.content)
	}
	must(t, archive.Close())
	return out.Bytes()
}

// testImage is busybox under two layers that use all that a layer can hold. It is the
// same each time, so the worlds of a pass unpack it once.
func testImage(t *testing.T) v1.Image {
	busybox, err := busyboxTar()
	must(t, err)
	const bindService = "\x01\x00\x00\x02\x00\x04\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	layers := [][]byte{busybox, makeTar(t,
		tarFile("etc/passwd", "root:x:0:0::/root:/bin/sh\n_apt:x:42:42::/:/bin/sh\n"),
		tarFile("etc/group", "root:x:0:\n_apt:x:42:\n"),
		tarFile("var/lib/dpkg/status", ""), tarFile("var/lib/dpkg/info/", ""),
		tarFile("data/gone", ""), tarFile("data/opaque/old", ""), tarFile("data/dir/file", "lower\n"),
		tarLink(tar.TypeLink, "data/same", "data/dir/file"),
		tarEntry{Header: tar.Header{Name: "data/open/", Mode: 0o1777}},
		tarEntry{Header: tar.Header{Name: "data/owned", Mode: 0o4750, Uid: 70000, Gid: 42, PAXRecords: map[string]string{
			"SCHILY.xattr.user.note": "kept", "SCHILY.xattr.security.capability": bindService,
		}}},
		tarEntry{Header: tar.Header{Name: "data/disk", Typeflag: tar.TypeBlock, Mode: 0o666, Devmajor: 254}},
		// Links where the plan has mounts.
		tarLink(tar.TypeSymlink, "etc/resolv.conf", "../run/systemd/resolve/stub-resolv.conf"),
		tarLink(tar.TypeSymlink, "var/run", "/run"), tarLink(tar.TypeSymlink, "var/tmp", "/tmp"),
		tarLink(tar.TypeSymlink, "tmp", "var/absent"), tarLink(tar.TypeSymlink, "srv", "data/dir"),
	), makeTar(t, tarFile("data/.wh.gone", ""), tarFile("data/opaque/new", ""), tarFile("data/opaque/.wh..wh..opq", ""))}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: []string{"PATH=/image/bin:/bin", "FROM=image", "BOTH=image"}},
	})
	must(t, err)
	for _, data := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
		must(t, err)
		image, err = mutate.AppendLayers(image, layer)
		must(t, err)
	}
	return image
}

// useImage serves testImage from loopback, and makes it the world's root.
func (w *world) useImage(settings string) (reference string, server *netServer) {
	w.t.Helper()
	w.need("busybox")
	server = w.serveWeb(ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))).ServeHTTP)
	reference = server.at("127.0.0.1") + "/test/busybox:1"
	parsed, err := name.ParseReference(reference)
	must(w.t, err)
	must(w.t, ociremote.Write(parsed, testImage(w.t)))
	w.configure(fmt.Sprintf("image = %q\ncontainer.pull = \"missing\"\n%s", reference, settings))
	return reference, server
}

// makeDeb returns a Debian package with a setuid program, and a script that adds a user.
func makeDeb(t *testing.T) string {
	deb := "!<arch>\n"
	add := func(name, content string) {
		deb += fmt.Sprintf("%-16s%-12d%-6d%-6d%-8s%-10d`\n", name, 0, 0, 0, "100644", len(content)) + content + strings.Repeat("\n", len(content)%2)
	}
	zipped := func(entries ...tarEntry) string {
		var out strings.Builder
		zip := gzip.NewWriter(&out)
		_, _ = zip.Write(makeTar(t, entries...))
		must(t, zip.Close())
		return out.String()
	}
	add("debian-binary", "2.0\n")
	add("control.tar.gz", zipped(
		tarFile("./control", "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.com>\nDescription: greets\n"),
		tarFile("./postinst", "#!/bin/sh\necho greeter:x:43:43::/:/bin/sh >> /etc/passwd\n")))
	add("data.tar.gz", zipped(tarEntry{tar.Header{Name: "./bin/greet", Mode: 0o4755, Gid: 42}, "#!/bin/sh\necho greetings\n"}))
	return deb
}
