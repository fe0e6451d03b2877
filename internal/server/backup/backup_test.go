package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/volume"
)

var names = store.Kind[string]{Name: "name", Index: func(name *string) store.Index { return store.Index{ID: *name, Created: time.Now()} }}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func put(path, text string) error {
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	return os.WriteFile(path, []byte(text), 0o600)
}

func newDir(t *testing.T) datadir.Dir {
	dir := t.TempDir()
	t.Cleanup(func() { _ = volume.RemoveTree(dir) })
	return datadir.Dir(dir + "/odd ?#% name")
}

func newData(t *testing.T) (datadir.Dir, *store.DB) {
	dir := newDir(t)
	must(t, dir.Make())
	db, err := store.OpenSQLite(dir.Join(datadir.Database))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return dir, db
}

func archiveOf(t *testing.T, dir datadir.Dir, options Options) []byte {
	t.Helper()
	if options.Warn == nil {
		options.Warn = func(message string) { t.Error(message) }
	}
	path := t.TempDir() + "/backup.tar.gz"
	must(t, Create(t.Context(), dir, path, options))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func restored(t *testing.T, archive []byte) datadir.Dir {
	t.Helper()
	dir := newDir(t)
	_, err := Restore(t.Context(), bytes.NewReader(archive), dir, false)
	must(t, err)
	return dir
}

// survey describes a tree, with the two ends of each file.
func survey(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		var text string
		if entry.Type() == fs.ModeSymlink {
			text, err = os.Readlink(path)
		} else if !entry.IsDir() {
			file, err := os.Open(path)
			must(t, err)
			defer file.Close()
			var head, tail [32]byte
			_, _ = file.Read(head[:])
			_, _ = file.ReadAt(tail[:], max(0, info.Size()-32))
			text = fmt.Sprint(info.Size(), info.ModTime(), head, tail)
		}
		found[strings.TrimPrefix(path, dir)] = info.Mode().String() + text
		return err
	}))
	return found
}

func TestASessionsFilesComeBackAsTheyWere(t *testing.T) {
	dir, _ := newData(t)
	outside := t.TempDir()
	at := func(name string) string { return dir.Join(datadir.Sessions, "w", "s", name) }
	must(t, put(outside+"/secret", "the host's secret"), put(at("fixed/run"), "#!/bin/sh"), put(at("odd \n\xff"+strings.Repeat("n", 200)), "odd"),
		put(at("holes"), "start"), os.Truncate(at("holes"), 1<<38), os.Link(at("fixed/run"), at("same")), os.Chmod(at("same"), 0o555),
		os.Symlink(outside, at("away")), os.Symlink(outside+"/secret", at("secret")), os.Chmod(at("fixed"), 0o500))
	holes, err := os.OpenFile(at("holes"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = holes.WriteString("end")
	must(t, err, holes.Close())
	want := survey(t, dir.Join(datadir.Sessions))
	must(t, unix.Mkfifo(at("fifo"), 0o600))

	archive := archiveOf(t, dir, Options{})
	if got := survey(t, restored(t, archive).Join(datadir.Sessions)); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestATreeThatIsTooDeepIsToldOf(t *testing.T) {
	dir, _ := newData(t)
	must(t, put(dir.Join(datadir.Sessions, strings.Repeat("a/", mostDepth+1), "deep"), ""), put(dir.Join(datadir.Sessions, "z"), ""))
	var warnings string
	back := restored(t, archiveOf(t, dir, Options{Warn: func(message string) { warnings += message }}))
	if !strings.Contains(warnings, "directories deep") || !exists(back.Join(datadir.Sessions, "z")) {
		t.Errorf("got %q", warnings)
	}
}

func TestEveryBlobThatABackupNamesIsInIt(t *testing.T) {
	dir, db := newData(t)
	blob := func(i int) string { return dir.Join(datadir.Blobs, fmt.Sprint(i)) }
	step := func(i int) {
		if err := put(blob(i), "data"); err != nil {
			t.Error(err)
		}
		if err := db.Write(context.Background(), "w", func(tx *store.Tx) error {
			_ = names.Delete(tx, fmt.Sprint(i-1))
			return names.Put(tx, new(fmt.Sprint(i)))
		}); err != nil {
			t.Error(err)
		}
		_ = os.Remove(blob(i - 1))
	}
	step(0)
	ctx, stop := context.WithCancel(t.Context())
	var changing sync.WaitGroup
	defer changing.Wait()
	defer stop()
	changing.Go(func() {
		for i := 1; ctx.Err() == nil; i++ {
			step(i)
		}
	})
	for range 3 {
		back := restored(t, archiveOf(t, dir, Options{}))
		copied, err := store.OpenSQLite(back.Join(datadir.Database))
		must(t, err)
		must(t, copied.Read(ctx, "w", func(tx *store.Tx) error {
			named, _, err := names.List(tx, store.Query{})
			if len(named) != 1 || !exists(back.Join(datadir.Blobs, *named[0])) {
				t.Errorf("the database names %d blobs, or one that is missing", len(named))
			}
			return err
		}), copied.Close())
	}
}

func TestAMasterKeyCanBeLeftOutAndIsNeverLost(t *testing.T) {
	dir, db := newData(t)
	must(t, db.Close(), put(dir.Join(datadir.MasterKey), "old"))
	without, with := archiveOf(t, dir, Options{NoMasterKey: true}), archiveOf(t, dir, Options{})
	if exists(restored(t, without).Join(datadir.MasterKey)) {
		t.Error("the master key has not been left out")
	}
	must(t, put(dir.Join(datadir.MasterKey), "new"), put(dir.Join(datadir.Blobs, "later"), "later"))
	want := func(path, text string) {
		t.Helper()
		if got, err := os.ReadFile(path); string(got) != text {
			t.Errorf("%s: got %q, %v", path, got, err)
		}
	}
	if _, err := Restore(t.Context(), bytes.NewReader(without), dir, false); err == nil || !strings.Contains(err.Error(), "--replace") {
		t.Errorf("got %v", err)
	}
	result, err := Restore(t.Context(), bytes.NewReader(without), dir, true)
	must(t, err)
	want(dir.Join(datadir.MasterKey), "new")
	want(filepath.Join(result.Earlier, datadir.Blobs, "later"), "later")
	result, err = Restore(t.Context(), bytes.NewReader(with), dir, true)
	must(t, err, dir.CheckWhole())
	want(dir.Join(datadir.MasterKey), "old")
	want(filepath.Join(result.Earlier, datadir.MasterKey), "new")
}

func TestABadArchiveChangesNothing(t *testing.T) {
	dir, db := newData(t)
	must(t, db.Close(), put(dir.Join(datadir.LockFile), ""), put(dir.Join(datadir.Sessions, "kept"), "kept"))
	good, outside := archiveOf(t, dir, Options{}), t.TempDir()
	flipped := bytes.Clone(good)
	flipped[len(flipped)-6]++
	made := func(format int, headers ...tar.Header) []byte {
		var out bytes.Buffer
		zipped := gzip.NewWriter(&out)
		archive, manifest := tar.NewWriter(zipped), fmt.Sprintf(`{"format": %d}`, format)
		for _, header := range append([]tar.Header{{Name: manifestName, Size: int64(len(manifest))}, {Name: datadir.Sessions + "/", Mode: 0o700}}, headers...) {
			must(t, archive.WriteHeader(&header))
			_, err := archive.Write([]byte(manifest[:header.Size]))
			must(t, err)
		}
		must(t, archive.Close(), zipped.Close())
		return out.Bytes()
	}
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: datadir.Sessions + "/link", Linkname: outside}
	before := survey(t, string(dir))
	for _, c := range []struct {
		archive []byte
		want    string
	}{
		{[]byte("some text"), "not a backup"},
		{good[:len(good)-20], "unexpected EOF"},
		{flipped, "checksum"},
		{made(2), "upgrade paddockd"},
		{made(1), "no database"},
		{made(1, tar.Header{Name: datadir.Database, Size: 9, Mode: 0o600}), "not a database"},
		{made(1, tar.Header{Name: datadir.Sessions + "/../../up"}), "no backup holds"},
		{made(1, tar.Header{Name: outside + "/file"}), "no backup holds"},
		{made(1, link, tar.Header{Name: link.Name + "/file"}), "no backup holds"},
		{made(1, link, tar.Header{Name: link.Name}), "exists"},
		{made(1, link, tar.Header{Typeflag: tar.TypeLink, Name: datadir.Database, Linkname: link.Name}), "no backup holds"},
		{made(1, tar.Header{Typeflag: tar.TypeSymlink, Name: datadir.Database, Linkname: outside}), "no backup holds"},
	} {
		if _, err := Restore(t.Context(), bytes.NewReader(c.archive), dir, true); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	if after := survey(t, string(dir)); !maps.Equal(after, before) || len(survey(t, outside)) != 1 {
		t.Errorf("got %q\nwant %q", after, before)
	}
}

func TestAMissingDirectoryForTheArchiveIsNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "backups")
	err := Create(t.Context(), datadir.Dir(t.TempDir()), filepath.Join(missing, "a.tar.gz"), Options{})
	if err == nil || !strings.Contains(err.Error(), missing+": no such file or directory\nname a file in a directory that exists") {
		t.Errorf("got %v", err)
	}
}
