package hostfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func wantFile(t *testing.T, err error, path, content string, mode fs.FileMode) {
	t.Helper()
	data, readErr := os.ReadFile(path)
	info, statErr := os.Stat(path)
	if err := errors.Join(err, readErr, statErr); err != nil {
		t.Fatal(err)
	}
	if string(data) != content || info.Mode() != mode {
		t.Errorf("got %q with mode %v, want %q with %v", data, info.Mode(), content, mode)
	}
}

func TestAReplacedFileIsWholeAndNoDraftStays(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	wantFile(t, ReplaceSynced(path, []byte("the first"), 0o664), path, "the first", 0o664)
	wantFile(t, Replace(path, []byte("next")), path, "next", 0o600)

	taken := filepath.Join(dir, "directory")
	if err := errors.Join(os.Mkdir(taken, 0o700), SyncDir(dir)); err != nil {
		t.Fatal(err)
	}
	if Replace(taken, nil) == nil {
		t.Error("a file has replaced a directory")
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 2 {
		t.Errorf("the directory holds %v (%v)", entries, err)
	}
}

func TestACopyOverwritesNothing(t *testing.T) {
	from, to := filepath.Join(t.TempDir(), "from"), filepath.Join(t.TempDir(), "to")
	wantFile(t, errors.Join(Replace(from, []byte("one")), Copy(from, to, 0o400)), to, "one", 0o400)
	err := Replace(from, []byte("two"))
	if err := Copy(from, to, 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second copy: got %v", err)
	}
	wantFile(t, err, to, "one", 0o400)
}
