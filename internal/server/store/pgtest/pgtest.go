// Package pgtest runs a private PostgreSQL on loopback, for tests and benchmarks.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrMissing is returned by Start on a machine without PostgreSQL.
var ErrMissing = errors.New("it needs PostgreSQL 14 or later: initdb and postgres, on PATH or under /usr/lib/postgresql")

// Server is a PostgreSQL that ends, and removes its files, when this process does.
type Server struct {
	// Address is its host and port, and Password that of its user paddock, who is no superuser.
	Address, Password string

	lifeline io.Closer
	ended    chan struct{}
}

// Shared returns the one server of this process. It does not wait for the disk.
var Shared = sync.OnceValues(func() (*Server, error) {
	return Start("fsync=off", "full_page_writes=off", "max_connections=500", "shared_buffers=64MB")
})

// URL returns that of a new, empty database, which is dropped after the test. It skips the test without PostgreSQL.
func URL(t testing.TB) string {
	t.Helper()
	server, err := Shared()
	if errors.Is(err, ErrMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	url, drop, err := server.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(drop)
	return url
}

func programs() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is sound
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return "", ErrMissing
	}
	return filepath.Dir(found[len(found)-1]), nil
}

// Program returns the path of a client such as psql, of the server's own version.
func Program(name string) string {
	bin, _ := programs() // without it there is no server either
	if initdb, err := filepath.EvalSymlinks(filepath.Join(bin, "initdb")); err == nil {
		bin = filepath.Dir(initdb)
	}
	return filepath.Join(bin, name)
}

// script has the server last only as long as its standard input is open.
const script = `bin=$1; shift; trap '' INT TERM HUP; dir=$PWD; exec 3<&0
if "$bin/initdb" -D data -U postgres --pwfile password -A password -E UTF8 --no-locale --no-sync </dev/null; then
	"$bin/postgres" -D data "$@" </dev/null & server=$!
	(read -r _ <&3; kill -QUIT $server) >/dev/null 2>&1 &
	wait $server
fi
cd /; rm -rf "$dir"`

// Start starts a server with these settings, each NAME=VALUE, and otherwise PostgreSQL's defaults.
func Start(settings ...string) (s *Server, err error) {
	bin, err := programs()
	if err != nil {
		return nil, err
	}
	// Another program may take the port before the server does.
	for range 3 {
		if s, err = start(bin, settings); err == nil {
			break
		}
	}
	return s, err
}

func start(bin string, settings []string) (*Server, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{Address: free.Addr().String(), Password: rand.Text(), ended: make(chan struct{})}
	args := []string{"-c", script, "sh", bin, "-h", "127.0.0.1", "-k", "", "-p", strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	cmd := exec.Command("/bin/sh", args...)
	cmd.Env, cmd.SysProcAttr = []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setpgid: true}
	// TMPDIR may be closed to the user that it runs as.
	if cmd.Dir, err = os.MkdirTemp("/tmp", "pgtest"); err == nil {
		err = os.WriteFile(filepath.Join(cmd.Dir, "password"), []byte(s.Password), 0o600)
	}
	if err == nil && os.Geteuid() == 0 { // PostgreSQL refuses root
		const nobody = 65534
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		err = errors.Join(os.Chown(cmd.Dir, nobody, nobody), os.Chown(filepath.Join(cmd.Dir, "password"), nobody, nobody))
	}
	if err = errors.Join(err, free.Close()); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if s.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // the log says more
		close(s.ended)
	}()
	for deadline := time.After(3 * time.Minute); ; {
		if err = s.Exec("CREATE ROLE paddock LOGIN PASSWORD '" + s.Password + "'"); err == nil {
			return s, nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.ended:
		case <-deadline:
		}
		s.Stop()
		said, _ := io.ReadAll(io.NewSectionReader(log, 0, 1<<16)) // it only adds to the error
		return nil, fmt.Errorf("PostgreSQL has not started: %w\n%s", err, said)
	}
}

// Stop ends the server, and waits for that.
func (s *Server) Stop() {
	_ = s.lifeline.Close() // it is closed already if the server has ended
	<-s.ended
}

func (s *Server) url(user, database string) string {
	return "postgres://" + user + ":" + s.Password + "@" + s.Address + "/" + database + "?sslmode=disable"
}

// Exec runs a statement as the superuser.
func (s *Server) Exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.url("postgres", "postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// NewDatabase returns the URL of an empty database, and what drops it. options are added to its CREATE DATABASE.
func (s *Server) NewDatabase(options ...string) (url string, drop func(), err error) {
	name := "test_" + strings.ToLower(rand.Text())
	drop = func() { _ = s.Exec("DROP DATABASE " + name + " WITH (FORCE)") } // at worst it lasts as long as the server
	return s.url("paddock", name), drop, s.Exec(strings.Join(slices.Concat([]string{"CREATE DATABASE", name, "OWNER paddock"}, options), " "))
}
