package conformance

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// command prepares a program to run on the host, in the world.
func (w *world) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, 10*time.Second
	cmd.Cancel = func() error {
		// A test that does not look at the status would otherwise pass, only slowly.
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			w.t.Errorf("still running after %v: %.300q", patience, args)
		}
		return cmd.Process.Kill()
	}
	// A session of its own keeps it off the terminal of whoever runs the tests.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// paddock prepares any paddock command.
func (w *world) paddock(args ...string) *exec.Cmd {
	return w.command(slices.Concat(w.wrapper, []string{binDir + "/paddock"}, args)...)
}

// sandboxed prepares "paddock run" with flags, "--" and a command.
func (w *world) sandboxed(args ...string) *exec.Cmd {
	if w.inPod {
		return w.execInPod(args)
	}
	return w.paddock(append([]string{"run"}, args...)...)
}

func shell(script string, flags []string) []string {
	return slices.Concat(flags, []string{"--", "sh", "-c", script})
}

// run runs "paddock run" to its end.
func (w *world) run(args ...string) result {
	w.t.Helper()
	return w.finish(w.sandboxed(args...))
}

// sh runs a shell script in a sandbox.
func (w *world) sh(script string, flags ...string) result {
	w.t.Helper()
	return w.run(shell(script, flags)...)
}

// hostStatus runs a shell script on the host.
func (w *world) hostStatus(script string) result {
	w.t.Helper()
	return w.finish(w.command("/bin/sh", "-ec", script))
}

// host runs a shell script that must succeed on the host, and returns its output.
func (w *world) host(script string) string {
	w.t.Helper()
	return w.hostStatus(script).ok().stdout
}

func (w *world) finish(cmd *exec.Cmd) result {
	w.t.Helper()
	return w.launch(cmd).wait()
}

// start starts a shell script in a sandbox, with a pipe for its input.
func (w *world) start(script string, flags ...string) *process {
	w.t.Helper()
	cmd := w.sandboxed(shell(script, flags)...)
	stdin, err := cmd.StdinPipe()
	must(w.t, err)
	p := w.launch(cmd)
	p.stdin = stdin
	return p
}

// launch starts a prepared command. It is killed when the test ends.
func (w *world) launch(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{t: w.t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	must(w.t, cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.done
	})
	return p
}

// process is a command that is running.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr output
	done           chan struct{}
	err            error
}

// output may be read while it is written.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// expect waits until either output stream holds want.
func (p *process) expect(want string) *process {
	p.t.Helper()
	seen := func() bool { return strings.Contains(p.stdout.String()+"\x00"+p.stderr.String(), want) }
	for deadline := time.After(patience / 2); !seen(); {
		select {
		case <-time.After(2 * time.Millisecond):
			continue
		case <-p.done:
		case <-deadline:
		}
		if !seen() {
			p.t.Fatalf("never saw %q\nstdout: %s\nstderr: %s", want, &p.stdout, &p.stderr)
		}
	}
	return p
}

// send writes to the command's input.
func (p *process) send(input string) *process {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, input)
	must(p.t, err)
	return p
}

func (p *process) signal(signal syscall.Signal) *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(signal))
	return p
}

// wait waits for the end. The status is -1 if a signal ended paddock itself.
func (p *process) wait() result {
	p.t.Helper()
	<-p.done
	var exit *exec.ExitError
	if !errors.As(p.err, &exit) {
		must(p.t, p.err)
	}
	return result{p.t, p.cmd.Args, p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// result is a command that has ended. Its checks can be chained.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
}

func (r result) check(holds bool, format string, args ...any) result {
	r.t.Helper()
	if !holds {
		args = append(args, r.args, r.status, r.stdout, r.stderr)
		r.t.Fatalf(format+"\ncommand: %.300q\nstatus: %d\nstdout: %.4000s\nstderr: %.4000s", args...)
	}
	return r
}

func (r result) exits(status int) result {
	r.t.Helper()
	return r.check(r.status == status, "want status %d", status)
}

func (r result) ok() result {
	r.t.Helper()
	return r.exits(0)
}

// fails checks that the command ran and failed, not Paddock.
func (r result) fails() result {
	r.t.Helper()
	return r.check(r.status > 0 && (r.status < 124 || r.status > 127), "want the command itself to fail")
}

// prints checks the whole of standard output.
func (r result) prints(want string) result {
	r.t.Helper()
	return r.check(r.stdout == want, "want the output %q", want)
}

// shows checks that standard output holds each text.
func (r result) shows(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.check(strings.Contains(r.stdout, text), "want %q in the output", text)
	}
	return r
}

// says checks that standard error holds each text.
func (r result) says(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.check(strings.Contains(r.stderr, text), "want %q on standard error", text)
	}
	return r
}

// omits checks that neither stream holds any of the texts.
func (r result) omits(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		r.check(!strings.Contains(r.stdout, text) && !strings.Contains(r.stderr, text), "want no %q", text)
	}
	return r
}

// silent checks that nothing was written to standard error.
func (r result) silent() result {
	r.t.Helper()
	return r.check(r.stderr == "", "want nothing on standard error")
}
