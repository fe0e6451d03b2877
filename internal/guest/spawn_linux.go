package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/text"
)

// The exit statuses that shells give.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignalled = 128
)

// Spawn starts a command as a shell would, and fails with a shell's status.
func Spawn(m *link.Exec, streams []*os.File, sys *syscall.SysProcAttr) (int, error) {
	if len(m.Args) == 0 {
		return 0, errors.New("there is no command to run")
	}
	if err := unix.Access(m.Dir+"/.", unix.X_OK); err != nil {
		return 0, fmt.Errorf("cannot enter %s inside the sandbox: %w", text.Escape(m.Dir), err)
	}
	name := text.Escape(m.Args[0])
	program := lookPath(m)
	if program == "" {
		return 0, &link.Failed{Reason: name + ": command not found", Status: statusNotFound}
	}
	attr := &syscall.ProcAttr{Dir: m.Dir, Env: m.Env, Sys: sys}
	for _, stream := range streams {
		attr.Files = append(attr.Files, stream.Fd())
	}
	pid, err := syscall.ForkExec(program, m.Args, attr)
	if errors.Is(err, unix.ENOEXEC) && isScript(program) {
		pid, err = syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", program}, m.Args[1:]), attr)
	}
	if err == nil {
		return pid, nil
	}
	failed := &link.Failed{Reason: fmt.Sprintf("cannot run %s: %v", name, err), Status: statusCannotRun}
	info, statErr := os.Stat(program)
	switch {
	case errors.Is(statErr, unix.ENOENT), errors.Is(statErr, unix.ENOTDIR):
		failed = &link.Failed{Reason: name + ": no such file", Status: statusNotFound}
	case errors.Is(err, unix.ENOENT):
		failed.Reason = fmt.Sprintf("cannot run %s: its interpreter or loader is not there", name)
	case statErr == nil && info.IsDir():
		failed.Reason = fmt.Sprintf("cannot run %s: it is a directory", name)
	}
	return 0, failed
}

// lookPath searches the command's own PATH. It falls back on a file that is not
// executable, so that the error says so.
func lookPath(m *link.Exec) string {
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return m.Dir + "/" + path // not cleaned: ".." may follow a symbolic link
	}
	name := m.Args[0]
	if strings.Contains(name, "/") {
		return absolute(name)
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range m.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	fallback := ""
	for dir := range strings.SplitSeq(search, ":") {
		candidate := absolute(dir) + "/" + name
		if info, err := os.Stat(candidate); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(candidate, unix.X_OK) == nil {
			return candidate
		}
		if fallback == "" {
			fallback = candidate
		}
	}
	return fallback
}

// isScript tells a script that has no "#!" line from another machine's binary.
func isScript(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 128)
	n, _ := file.Read(start)
	return !slices.Contains(start[:n], 0)
}

// openStreams returns a command's three standard streams, and a function that
// closes what was opened for them.
func openStreams(m *link.Exec, attached []*os.File, terminal *os.File) ([]*os.File, func(), error) {
	var null *os.File
	release := func() { _ = null.Close() }
	streams := make([]*os.File, len(m.Streams))
	for i, stream := range m.Streams {
		switch stream {
		case link.Null:
			if null == nil {
				null, _ = os.OpenFile(os.DevNull, os.O_RDWR, 0)
			}
			streams[i] = null
		case link.Attached:
			if len(attached) > 0 {
				streams[i], attached = attached[0], attached[1:]
			}
		case link.Terminal:
			streams[i] = terminal
		}
		if streams[i] == nil {
			release()
			return nil, nil, fmt.Errorf("standard stream %d is missing", i)
		}
	}
	return streams, release, nil
}

func exitStatus(status unix.WaitStatus) uint8 {
	if status.Signaled() {
		return uint8(statusSignalled + status.Signal())
	}
	return uint8(status.ExitStatus())
}
