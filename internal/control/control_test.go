package control

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func serve(t *testing.T, dir string) *Server {
	t.Helper()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	server, err := Serve(dir, map[string]Handler{"double": Method(func(n int) (int, error) {
		if n < 0 {
			return 0, errors.New("it is negative")
		}
		return 2 * n, nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func TestCallInADirectoryWithALongPath(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50))
	server := serve(t, dir)
	var got int
	if err := Call(t.Context(), dir, "double", 21, &got); err != nil || got != 42 {
		t.Errorf("got %d, %v", got, err)
	}
	if err := Call(t.Context(), dir, "double", -1, nil); err == nil || err.Error() != "it is negative" {
		t.Errorf("got %v", err)
	}
	server.Close()
	if err := Call(t.Context(), dir, "double", 1, nil); !errors.Is(err, ErrNotServing) {
		t.Errorf("got %v", err)
	}
}

func TestWireFormat(t *testing.T) {
	dir := t.TempDir()
	serve(t, dir)
	for line, want := range map[string]string{
		`{"version":1,"method":"double","params":2}`:   `{"result":4}` + "\n",
		`{"version":2,"method":"double","params":2}`:   "not 2",
		`{"version":1,"method":"triple"}`:              "no method",
		`{"version":1,"method":"double","params":"x"}`: "bad parameters",
		`hello`: "not a line of JSON",
	} {
		conn, err := net.Dial("unix", filepath.Join(dir, socketName))
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, line+"\n")
		if got, _ := io.ReadAll(conn); !strings.Contains(string(got), want) {
			t.Errorf("%s gave %s, want %s", line, got, want)
		}
		_ = conn.Close()
	}
}
