package image

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestKeptRootOutlivesTheCache(t *testing.T) {
	r := newRig(t)
	app := r.push("app:latest", imageOf("old"))
	format := func(path string) error { return os.WriteFile(path, nil, 0o600) }
	image := must(r.get(app))
	defer image.Close()
	want := must(os.ReadFile(image.Disk.Name()))

	linked, copied := t.TempDir(), t.TempDir()
	if _, err := image.Keep(linked, app, func(string) error { return errors.New("full") }); err == nil || len(must(os.ReadDir(linked))) > 0 {
		t.Fatalf("a failure (%v) has left something", err)
	}
	kept := must(image.Keep(linked, app, format))
	before := r.cache.Superseded(kept)
	r.Pull = "always"
	r.gives(r.push("app:latest", imageOf("new")), "new")
	if before || !r.cache.Superseded(kept) || !SameName(app, r.host+"/app") || SameName(app, r.host+"/app:1") {
		t.Error("the kept image is not told from others")
	}

	check(os.RemoveAll(r.cache.dir)) // there is then nothing to link to
	must(image.Keep(copied, app, format))
	for _, dir := range []string{linked, copied} {
		if kept = must(FindKept(dir)); kept.ID != image.ID || !bytes.Equal(must(os.ReadFile(kept.Base())), want) {
			t.Errorf("%s has another disk", dir)
		}
	}
	check(os.Remove(kept.Base()))
	if _, err := FindKept(copied); err == nil {
		t.Error("a layer without its image was accepted")
	}
}

func TestAStoredRootIsFoundAndALaterOneRefused(t *testing.T) {
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS("testdata/kept-1")))
	kept := must(FindKept(dir))
	if kept.Name != "registry.test/app:latest" || !isDigest(kept.ID) || !slices.Equal(kept.Env, []string{"FROM=image"}) ||
		string(must(os.ReadFile(kept.Base()))) != "the image's disk\n" || string(must(os.ReadFile(kept.Layer()))) != "the layer\n" {
		t.Errorf("got %+v", kept)
	}
	check(os.WriteFile(dir+"/image/"+infoName, []byte(`{"version":2,"env":{}}`), 0o600))
	if _, err := FindKept(dir); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a later format gives %v", err)
	}
}
