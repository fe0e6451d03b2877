package box

import (
	"archive/zip"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/backend/podlink/podtest"
	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/skills"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/testkit"
	"github.com/paddock/paddock/internal/truststore"
	"github.com/paddock/paddock/internal/volume"
)

var scratch string

func TestMain(m *testing.M) {
	podtest.Main()
	var err error
	if scratch, err = os.MkdirTemp("", "box"); err != nil {
		panic(err)
	}
	status := m.Run()
	_ = volume.RemoveTree(scratch)
	os.Exit(status)
}

var guest = sync.OnceValues(func() (string, error) { return testkit.Program(scratch, "paddock") })

var sandboxesStart = sync.OnceValue(func() bool {
	binary, _ := guest()
	run := exec.Command(binary, "run", "--", "true")
	run.Dir = filepath.Join(scratch, "probe", "project")
	run.Env = []string{"HOME=" + filepath.Dir(run.Dir), "PATH=/usr/bin:/bin"}
	return os.MkdirAll(run.Dir, 0o700) == nil && run.Run() == nil
})

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a manager with real sandboxes. It stands in for the vaults.
type world struct {
	*Manager
	t      testing.TB
	dir    string
	config Config
	// ca signs for the test's servers. A ceiling can name it as ca.pem.
	ca *truststore.Authority

	mu        sync.Mutex
	variables []Variable
	logged    bytes.Buffer
}

func (w *world) Variables(*store.Tx, []string) ([]Variable, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.variables, nil
}

func (w *world) setVariables(variables ...Variable) {
	w.mu.Lock()
	w.variables = variables
	w.mu.Unlock()
	w.Refresh(w.t.Context(), "ours")
}

func (*world) Seal(_, _ string, value []byte) ([]byte, error) {
	sealed := bytes.Clone(value)
	for i := range sealed {
		sealed[i] ^= 0xff
	}
	return sealed, nil
}

func (w *world) Unseal(workspace, id string, sealed []byte) ([]byte, error) {
	return w.Seal(workspace, id, sealed)
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logged.Write(p)
}

// prepare leaves the manager to begin. The data and the operator's home are in host, which a ceiling can show.
func prepare(t testing.TB) *world {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("paddockd runs only on Linux")
	}
	binary, err := guest()
	must(t, err)
	if !sandboxesStart() {
		t.Skip("no sandbox starts on this machine; paddock doctor says why")
	}
	w := &world{t: t}
	w.dir, err = os.MkdirTemp(scratch, "")
	must(t, err)
	w.ca, err = truststore.NewAuthority()
	must(t, err)
	w.file("ca.pem", string(truststore.PEM([][]byte{w.ca.Certificate()})))
	data, home := w.dir+"/host/data", w.dir+"/host/home"
	must(t, errors.Join(os.MkdirAll(data, 0o700), os.MkdirAll(home, 0o700)))
	db, err := store.OpenSQLite(data + "/db")
	must(t, err)
	blobs, err := blob.Open(t.Context(), data+"/blobs", db, func(string) int64 { return 8 << 20 })
	must(t, err)
	w.config = Config{
		Dir: data, Guest: binary, Backend: "native", DB: db, Blobs: blobs, Secrets: w, Log: slog.New(slog.NewTextHandler(w, nil)),
		Environ: []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin", "SERVER_KEY=the-servers-own"},
	}
	t.Cleanup(func() {
		if w.Manager != nil {
			w.Close()
		}
		if must(t, db.Close()); t.Failed() {
			t.Log(w.logged.String())
		}
	})
	return w
}

func (w *world) tryToBegin(ceiling string) error {
	if ceiling != "" {
		w.config.Ceilings = map[string]string{"": w.file("ceiling.toml", ceiling)}
	}
	m, err := New(w.t.Context(), w.config)
	w.Manager = m
	return err
}

func (w *world) begin(ceiling string) *world {
	w.t.Helper()
	must(w.t, w.tryToBegin(ceiling))
	return w
}

func (w *world) file(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	must(w.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	return path
}

func (w *world) change(f func(*store.Tx) error) {
	w.t.Helper()
	must(w.t, w.config.DB.Write(w.t.Context(), "ours", f))
}

// session stores one in the workspace "ours", with resources in JSON.
func (w *world) session(resources ...string) (Spec, []wire.Resource) {
	w.t.Helper()
	var params []json.RawMessage
	for _, one := range resources {
		params = append(params, json.RawMessage(one))
	}
	var added []wire.Resource
	session := new(store.Session)
	session.ID = wire.NewID("sesn")
	w.change(func(tx *store.Tx) (err error) {
		added, err = w.AddResources(tx, session.ID, params)
		return errors.Join(err, tx.PutSession(session))
	})
	return Spec{Workspace: "ours", Session: session.ID}, added
}

func (w *world) upload(content string) string {
	w.t.Helper()
	draft, err := w.config.Blobs.Draft(w.t.Context(), "ours", 1<<20)
	must(w.t, err)
	defer draft.Close()
	_, err = draft.Write([]byte(content))
	must(w.t, errors.Join(err, draft.Sync()))
	file := draft.Describe("upload.txt")
	w.change(func(tx *store.Tx) error { return draft.KeepAs(tx, file) })
	return file.ID
}

func (w *world) skill(files map[string]string) wire.AgentSkill {
	w.t.Helper()
	var upload bytes.Buffer
	archive := zip.NewWriter(&upload)
	for name, content := range files {
		to, err := archive.Create(name)
		must(w.t, err)
		_, err = to.Write([]byte(content))
		must(w.t, err)
	}
	must(w.t, archive.Close())
	draft, err := w.config.Blobs.Draft(w.t.Context(), "ours", 1<<20)
	must(w.t, err)
	defer draft.Close()
	about, err := skills.Pack(draft, bytes.NewReader(upload.Bytes()), int64(upload.Len()))
	must(w.t, errors.Join(err, draft.Sync()))
	skill := &wire.Skill{ID: wire.NewID("skill")}
	w.change(func(tx *store.Tx) error {
		_, err := skills.AddVersion(tx, skill, about, draft)
		return err
	})
	return wire.AgentSkill{Type: "custom", SkillID: skill.ID}
}

// serveTLS serves any name on loopback, and returns its port.
func (w *world) serveTLS(handler http.HandlerFunc) uint16 {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return w.ca.Leaf(hello.ServerName) }}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).AddrPort().Port() //nolint:forcetypeassert // it listens on TCP
}

// agent uses a box as a model would.
type agent struct {
	*Box
	t testing.TB
}

func (w *world) open(spec Spec) agent {
	w.t.Helper()
	b, err := w.Open(w.t.Context(), spec)
	must(w.t, err)
	return agent{b, w.t}
}

// use returns a result's text, after "error: " if it is one.
func (a agent) use(tool, input string) string {
	result := a.Call(a.t.Context(), tool, json.RawMessage(input))
	var parts []string
	for _, block := range result.Content {
		parts = append(parts, block.Text+string(block.Source))
	}
	if result.IsError {
		return "error: " + strings.Join(parts, "\n")
	}
	return strings.Join(parts, "\n")
}

func (a agent) bash(command string) string {
	input, _ := json.Marshal(map[string]string{"command": command})
	return a.use("bash", string(input))
}

// want checks that a command's result holds each text, or lacks one that starts with "!".
func (a agent) want(command string, texts ...string) {
	a.t.Helper()
	wantText(a.t, command, a.bash(command), texts...)
}

func wantText(t testing.TB, what, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if bare, lacks := strings.CutPrefix(text, "!"); strings.Contains(got, bare) == lacks {
			t.Errorf("%s:\ngot  %.3000s\nwant %q", what, got, text)
		}
	}
}
