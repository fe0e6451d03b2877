package servertest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// patience bounds a start and a stop, on a machine that may be very busy.
const patience = 2 * time.Minute

// Options shape a server. The zero value is one with no configuration.
type Options struct {
	// Config is the text of its --config file.
	Config string
	// Env is added to an environment that has only HOME, PATH and PADDOCK_BIN.
	Env []string
	// Files are written beside the configuration, which may name them by relative paths. Their mode is 0600.
	Files map[string]string
	// Installation, if set, makes it a replica on PostgreSQL. Config must then have no [database], [storage] or [vault].
	Installation *Installation
	// Patience, if set, bounds a start, a stop and a stream, for sandboxes that take minutes to start.
	Patience time.Duration
}

// Server is a paddockd with a home and a data directory of its own.
type Server struct {
	Binaries
	// Options are read again by each Start.
	Options
	// Dir holds Home, Data, the configuration and the log.
	Dir, Home, Data string
	// URL and Key are set by the first Start. Key is an admin's, in the workspace "default".
	URL, Key string

	process *os.Process
	exited  chan error
}

// New returns a server in an empty directory. It has not started.
func New(binaries Binaries, dir string, options Options) *Server {
	return &Server{Binaries: binaries, Options: options, Dir: dir, Home: filepath.Join(dir, "home"), Data: filepath.Join(dir, "data")}
}

// Command returns paddockd with these arguments alone, in the server's environment.
func (s *Server) Command(args ...string) *exec.Cmd {
	_ = os.MkdirAll(s.Home, 0o700) // the command then fails
	cmd := exec.Command(s.Paddockd, args...)
	cmd.Dir = s.Home
	cmd.Env = append([]string{"HOME=" + s.Home, "PATH=/usr/local/bin:/usr/bin:/bin", "PADDOCK_BIN=" + s.Paddock}, s.Env...)
	if s.Installation != nil {
		cmd.Env = append(cmd.Env, s.Installation.Env...)
	}
	return cmd
}

// Run runs a command on the server's data, and returns its standard output. An error holds its standard error.
func (s *Server) Run(args ...string) (string, error) {
	where, err := s.where()
	if err != nil {
		return "", err
	}
	var said bytes.Buffer
	cmd := s.Command(append(args[:len(args):len(args)], where...)...)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("paddockd %s: %w\n%s", strings.Join(args, " "), err, &said)
	}
	return string(out), err
}

// where writes the files, and returns the flags that name them.
func (s *Server) where() (flags []string, err error) {
	write := func(name, text string) {
		path := filepath.Join(s.Dir, name)
		if old, missing := os.ReadFile(path); missing != nil || string(old) != text {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	for name, text := range s.Files {
		write(name, text)
	}
	flags = []string{"--data", s.Data}
	config := s.Config
	if s.Installation != nil {
		config += s.Installation.config()
		write(masterKeyFile, s.Installation.MasterKey)
	}
	if config != "" {
		write("paddockd.toml", config)
		flags = append(flags, "--config", filepath.Join(s.Dir, "paddockd.toml"))
	}
	return flags, err
}

// NewKey makes a key with the command line.
func (s *Server) NewKey(workspace, role string) (string, error) {
	out, err := s.Run("keys", "create", "--workspace", workspace, "--role", role)
	return strings.TrimSuffix(out, "\n"), err
}

// Start returns once the server listens. After Kill or Stop, it starts on the same data and port.
func (s *Server) Start() error {
	// While it was down, its port may have been lent to an outgoing connection.
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := s.start()
		if err == nil || s.URL == "" || !strings.Contains(err.Error(), "address already in use") || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *Server) start() error {
	where, err := s.where()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	before := len(s.Log())
	_, address, _ := strings.Cut(s.URL, "://")
	cmd := s.Command(append([]string{"serve", "--listen", cmp.Or(address, "127.0.0.1:0")}, where...)...)
	cmd.Stderr = log
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(cmp.Or(s.Patience, patience), func() { _ = cmd.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		last := lines.Text()[strings.LastIndex(lines.Text(), " ")+1:]
		if !strings.HasPrefix(lines.Text(), "Listening") {
			s.Key = last
			continue
		}
		if s.URL != last { // clients may be reading it during a restart
			s.URL = last
		}
		exited := make(chan error, 1)
		s.process, s.exited = cmd.Process, exited
		go func() { exited <- cmd.Wait() }()
		return nil
	}
	return fmt.Errorf("paddockd has not started: %w\n%s", cmd.Wait(), s.Log()[before:])
}

// PID is the running server's.
func (s *Server) PID() int { return s.process.Pid }

// Kill is kill -9, and waits for the end.
func (s *Server) Kill() { _ = s.end(syscall.SIGKILL) }

// Stop sends SIGTERM and waits. It fails unless the server exits with 0, or was not running.
func (s *Server) Stop() error { return s.end(syscall.SIGTERM) }

func (s *Server) end(signal os.Signal) error {
	process := s.process
	if process == nil {
		return nil
	}
	s.process = nil
	_ = process.Signal(signal) // if it has ended, Wait says how
	// SIGQUIT leaves in the log where it hangs.
	defer time.AfterFunc(cmp.Or(s.Patience, patience), func() { _ = process.Signal(syscall.SIGQUIT) }).Stop()
	err := <-s.exited
	HTTP.CloseIdleConnections()
	return err
}

// Log returns what every start has written to standard error.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // there is none before the first
	return string(log)
}
