package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/storetest"
)

var (
	binaries servertest.Binaries
	// scratch holds the binaries and every server. Its path is short, for the sake of sockets.
	scratch string
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "pdd"); err == nil {
		binaries, err = servertest.Build(scratch)
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Println(err)
	}
	removeAll(scratch)
	os.Exit(status)
}

// removeAll also removes what is read-only.
func removeAll(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}

// rig is one test's server.
type rig struct {
	*servertest.Server
	t *testing.T
	// client has the first key: an admin's, in the workspace "default".
	client *anthropic.Client
	// mcpURL is set by serveWorlds: an MCP server that can be connected by OAuth.
	mcpURL string
}

// prepare returns a server that has not started. With PADDOCK_TEST_DATABASE=postgres it is on PostgreSQL and S3.
func prepare(t *testing.T, options servertest.Options) *rig {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("paddockd runs only on Linux")
	}
	if _, kept := keptOnSQLite.Load(t); !kept && options.Installation == nil && storetest.OnPostgres() {
		options = shared(t, options)
	}
	dir, err := os.MkdirTemp(scratch, "")
	must(t, err)
	return adopt(t, servertest.New(binaries, dir, options))
}

// adopt has a server stop cleanly at the test's end, if it runs.
func adopt(t *testing.T, server *servertest.Server) *rig {
	r := &rig{Server: server, t: t}
	t.Cleanup(func() {
		if err := r.Stop(); err != nil {
			t.Errorf("paddockd has not stopped cleanly: %v", err)
		}
		log := r.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Error("paddockd has panicked or raced")
		}
		if t.Failed() {
			t.Logf("the end of paddockd's log:\n%s", log[max(0, len(log)-12000):])
		}
		removeAll(r.Dir)
	})
	return r
}

// serve starts a server.
func serve(t *testing.T, options servertest.Options) *rig {
	t.Helper()
	r := prepare(t, options)
	r.start()
	return r
}

// start also starts it again, on the same data and port, after Kill or Stop.
func (r *rig) start() {
	r.t.Helper()
	must(r.t, r.Start())
	if r.client == nil {
		r.client = r.Client(r.Key)
	}
}

// key makes a key. r.Client(key) is its client.
func (r *rig) key(workspace, role string) string {
	r.t.Helper()
	key, err := r.NewKey(workspace, role)
	must(r.t, err)
	return key
}

// do sends a raw request. header is names and values in turn.
func (r *rig) do(key, method, path, body string, header ...string) servertest.Response {
	r.t.Helper()
	response, err := r.Do(r.t.Context(), key, method, path, body, header...)
	must(r.t, err)
	return response
}

// ok sends a raw request with the first key, and returns the object of its 200.
func (r *rig) ok(method, path, body string) (object map[string]any) {
	r.t.Helper()
	response := r.do(r.Key, method, path, body)
	if response.Status != 200 || json.Unmarshal([]byte(response.Body), &object) != nil {
		r.t.Fatalf("%s %s: got %d %s", method, path, response.Status, response.Body)
	}
	return object
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantStatus checks a raw answer's status, and that its body holds a text.
func wantStatus(t testing.TB, got servertest.Response, status int, text string) {
	t.Helper()
	if got.Status != status || !strings.Contains(got.Body, text) {
		t.Errorf("got %d %.2000s\nwant %d with %q", got.Status, got.Body, status, text)
	}
}

// wantAPIError is wantStatus for an error of the SDK's.
func wantAPIError(t testing.TB, err error, status int, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*anthropic.Error](err); !ok || failure.StatusCode != status || !strings.Contains(failure.RawJSON(), text) {
		t.Errorf("got %v\nwant %d with %q", err, status, text)
	}
}

var sandboxesStart = sync.OnceValue(func() bool {
	doctor := exec.Command(binaries.Paddock, "run", "--", "true")
	doctor.Dir = filepath.Join(scratch, "probe", "project")
	doctor.Env = []string{"HOME=" + filepath.Dir(doctor.Dir), "PATH=/usr/bin:/bin"}
	return os.MkdirAll(doctor.Dir, 0o700) == nil && doctor.Run() == nil
})

// needSandboxes skips a test on a machine that cannot run one.
func needSandboxes(t *testing.T) {
	t.Helper()
	if !sandboxesStart() {
		t.Skip("no sandbox starts on this machine; paddock doctor says why")
	}
}
