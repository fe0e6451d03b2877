package objects_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/objects"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/store"
)

const workspace = "default"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDB(t *testing.T) *store.DB {
	db, err := store.OpenSQLite(t.TempDir() + "/db")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = keys.First(t.Context(), db)
	must(t, err)
	return db
}

func put(t *testing.T, s objects.Store, key string) error {
	return s.Put(t.Context(), key, strings.NewReader("x"), 1)
}

func TestAnObjectIsThereWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	objectstest.Each(t, func(t *testing.T, storage objectstest.Storage) {
		s := storage.Open(t)
		for _, size := range []int{0, 1, 5<<20 + 1} {
			key, data := fmt.Sprint("a/b/c/", size), make([]byte, size)
			_, _ = rand.Read(data)
			if s.Put(t.Context(), key, bytes.NewReader(data), int64(size)+1) == nil {
				t.Error("a short object was accepted")
			}
			_, err := s.Get(t.Context(), key)
			if found, hasErr := s.Has(t.Context(), key); found || hasErr != nil || !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("for a missing object, got %v, %v and %v", found, hasErr, err)
			}
			must(t, s.Put(t.Context(), key, bytes.NewReader(data), int64(size)))
			content, err := s.Get(t.Context(), key)
			must(t, err)
			got, err := io.ReadAll(content)
			must(t, errors.Join(err, content.Close()))
			if found, _ := s.Has(t.Context(), key); !found || !bytes.Equal(got, data) {
				t.Errorf("got %d bytes of %d", len(got), size)
			}
			must(t, errors.Join(s.Delete(t.Context(), key), s.Delete(t.Context(), key)))
		}
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() {
				if key := fmt.Sprint("a/b/c/", i); errors.Join(put(t, s, key), s.Delete(t.Context(), key)) != nil {
					t.Error("objects that come and go at once are in each other's way")
				}
			})
		}
		all.Wait()
		if left := storage.Sizes(t, ""); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func TestADatabaseKeepsToItsStorage(t *testing.T) {
	t.Parallel()
	objectstest.Each(t, func(t *testing.T, storage objectstest.Storage) {
		db, other := newDB(t), objectstest.Directory(t)
		must(t, objects.Join(t.Context(), db, storage.Open(t)))
		if err := objects.Join(t.Context(), db, other.Open(t)); !errors.Is(err, objects.ErrForeign) {
			t.Errorf("got %v", err)
		}
		must(t, objects.Join(t.Context(), db, storage.Open(t)))
		if ours, theirs := storage.Sizes(t, ""), other.Sizes(t, ""); len(ours) != 1 || len(theirs) != 0 {
			t.Errorf("got %v and %v", ours, theirs)
		}
	})
}

func TestOnlyWhatIsDiscardedOrAbandonedIsDeleted(t *testing.T) {
	t.Parallel()
	objectstest.Each(t, func(t *testing.T, storage objectstest.Storage) {
		db := newDB(t)
		ours, theirs := objects.NewLedger(storage.Open(t), db, slog.Default()), objects.NewLedger(storage.Open(t), db, slog.Default())
		write := func(do func(*store.Tx, objects.Item) error, item objects.Item) error {
			return db.Write(t.Context(), workspace, func(tx *store.Tx) error { return do(tx, item) })
		}
		leaves := func(after time.Duration, want string) {
			t.Helper()
			var all sync.WaitGroup
			for _, l := range []*objects.Ledger{ours, theirs} {
				all.Go(func() {
					if err := l.Collect(t.Context(), time.Now().Add(after)); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			if got := strings.Join(slices.Sorted(maps.Keys(storage.Sizes(t, ""))), " "); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		kept, slow := objects.Item{Key: "kept"}, objects.Item{Key: "slow", Series: true}
		must(t, errors.Join(write(ours.Announce, kept), write(ours.Announce, slow)))
		must(t, errors.Join(put(t, ours, "foreign"), put(t, ours, kept.Key), put(t, ours, slow.Part(0)), put(t, ours, slow.Part(1)), write(ours.Keep, kept)))
		ours.Abandon(workspace, kept, errors.New("the answer to the commit was lost"))
		leaves(0, "foreign kept slow.0 slow.1")
		leaves(24*time.Hour, "foreign kept")

		// Its replica was only frozen, and goes on.
		must(t, put(t, ours, slow.Part(0)))
		late := write(ours.Keep, slow)
		if late == nil {
			t.Fatal("an item was kept after it had been collected")
		}
		ours.Abandon(workspace, slow, late)
		must(t, write(theirs.Discard, kept))
		leaves(0, "foreign")
	})
}

func TestKeysComeOnlyFromWhereTheOperatorSays(t *testing.T) {
	c := objectstest.S3(t).Config
	var asked atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		_, _ = fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":"2999-01-01T00:00:00Z"}`, objectstest.AccessKey, objectstest.SecretKey)
	}))
	defer service.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	// With this, a role's keys are asked of our own server, and of no other.
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", service.URL)
	try := func() error {
		s, err := objects.Open(c)
		if err != nil {
			return err
		}
		defer s.Close()
		return put(t, s, "key")
	}
	fails := func(want string) {
		t.Helper()
		if err := try(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") || asked.Load() > 0 {
			t.Errorf("got %v after %d requests for a role, want %q", err, asked.Load(), want)
		}
	}
	right, err := os.ReadFile(c.CredentialsFile)
	must(t, err)
	c.CredentialsFile = ""
	fails("AWS_ACCESS_KEY_ID")
	t.Setenv("AWS_ACCESS_KEY_ID", objectstest.AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	fails("signature")
	t.Setenv("AWS_SECRET_ACCESS_KEY", objectstest.SecretKey)
	must(t, try())

	c.CredentialsFile = t.TempDir() + "/keys"
	fails("no such file")
	must(t, os.WriteFile(c.CredentialsFile, []byte("hush\n"), 0o600))
	fails("under [default]")
	must(t, os.WriteFile(c.CredentialsFile, bytes.ReplaceAll(right, []byte(objectstest.SecretKey), []byte("hush")), 0o600))
	s, err := objects.Open(c)
	if must(t, err); put(t, s, "key") == nil {
		t.Error("a wrong key has worked")
	}
	must(t, errors.Join(os.WriteFile(c.CredentialsFile, right, 0o600), put(t, s, "key"), s.Close()))

	c.CredentialsFile, c.InstanceRole = "", true
	if must(t, try()); asked.Load() != 1 {
		t.Errorf("a role was asked for %d times", asked.Load())
	}
}

func TestABadConfigNamesItsKeyAndNoValue(t *testing.T) {
	t.Parallel()
	for c, want := range map[objects.Config]string{
		{URL: "relative/hush"}:                                    "url",
		{URL: "s3://key:hush@bucket"}:                             "url",
		{URL: "s3://bucket/a/../b"}:                               "url",
		{URL: "/dir", Region: "r"}:                                "url",
		{URL: "s3://bucket", Endpoint: "s3.test:9000"}:            "endpoint",
		{URL: "s3://bucket", Endpoint: "https://k:hush@s3.test"}:  "endpoint",
		{URL: "s3://b", InstanceRole: true, CredentialsFile: "f"}: "instance_role",
	} {
		if err := c.Check(); err == nil || !strings.HasPrefix(err.Error(), want+": ") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
