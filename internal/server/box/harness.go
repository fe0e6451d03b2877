package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"strings"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/view"
)

// HarnessDirs says where a harness works, and where it keeps its settings and conversations.
func (m *Manager) HarnessDirs() (dir, state string) {
	if local := m.config.Local; local != nil {
		return local.Sandbox.Dir(), "/var/tmp/.paddock-runtimes" // its home outlasts the task
	}
	return view.TenantWorkspace, view.TenantHome + "/.paddock-runtimes"
}

const statusNotFound = 127

// missing is exec.ErrNotFound in the guest's words.
type missing string

func (m missing) Error() string {
	reason, _, _ := strings.Cut(string(m), "\n")
	return fmt.Sprintf("%.500s", reason)
}

func (missing) Unwrap() error { return exec.ErrNotFound }

// Host is a bridge.Host on a session's sandbox, for one start of a harness.
type Host struct {
	box *Box
	// These are as they were when it was made.
	live         *running
	placeholders map[string]string
}

// Host returns one for the sandbox as it is now. The error is safe to show to the tenant.
func (b *Box) Host(ctx context.Context) (*Host, error) {
	r, err := b.ready(ctx, true)
	if err != nil {
		return nil, b.worded(err)
	}
	return &Host{b, r, r.placeholders()}, nil
}

// Ended reports whether that sandbox has ended.
func (h *Host) Ended() bool { return h.live.hasEnded() }

// Outdated reports whether the sandbox has other credentials than a process from then.
func (h *Host) Outdated() bool { return !maps.Equal(h.placeholders, h.live.placeholders()) }

// Start is as bridge.Host says. Stderr gets only the end of what the command has written there.
func (h *Host) Start(ctx context.Context, c bridge.Command) (wait func() error, err error) {
	p, err := h.box.Start(ctx, Command{Args: c.Args, Env: c.Env, Dir: c.Dir})
	if err != nil {
		return nil, err
	}
	// This outlasts the command, for the sake of what that has left running.
	context.AfterFunc(ctx, func() { _ = p.Close() })
	go func() {
		if c.Stdin != nil {
			_, _ = io.Copy(p.Stdin(), c.Stdin) // wait tells why it has stopped reading
		}
		_ = p.Stdin().Close()
	}()
	ended := make(chan error, 1)
	go func() {
		if _, err := io.Copy(orNowhere(c.Stdout), p); err != nil {
			_ = p.Close()
		}
		err := p.Wait()
		_, _ = io.WriteString(orNowhere(c.Stderr), p.Stderr())
		ended <- endedWith(err)
		close(ended)
	}()
	return func() error { return <-ended }, nil
}

// endedWith words an end as os/exec does.
func endedWith(err error) error {
	if errors.Is(err, ErrSandboxEnded) {
		return errors.New("its sandbox")
	} else if err != nil {
		return errors.New(strings.Replace(err.Error(), "it exited with", "exit", 1))
	}
	return nil
}

func orNowhere(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// WriteFile is done by a command, since the session's files may hold links.
func (h *Host) WriteFile(ctx context.Context, path string, data []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var said bytes.Buffer
	args := []string{"/bin/sh", "-c", `mkdir -p -- "${1%/*}" && rm -f -- "$1" && cat >"$1"`, "sh", path}
	wait, err := h.Start(ctx, bridge.Command{Args: args, Stdin: bytes.NewReader(data), Stderr: &said})
	if err == nil {
		err = wait()
	}
	if err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("cannot write %s: %v: %s", path, err, &said)) //nolint:errorlint // a missing shell is no missing harness
	}
	return nil
}
