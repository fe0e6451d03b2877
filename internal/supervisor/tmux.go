package supervisor

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/tmux"
)

// TmuxRequest asks for a command to run in a tmux session inside.
type TmuxRequest struct {
	registry.Tmux
	// Args are bytes, because JSON would change an argument that is not UTF-8.
	Args [][]byte
}

// InTmux returns the request for a run whose command is in a tmux session.
func (r Request) InTmux(args []string) Request {
	r.Tmux = &TmuxRequest{Tmux: registry.Tmux{
		// Short, for the socket's path, and without the dots that tmux would change.
		Session: fmt.Sprintf("%.24s-%s", strings.ReplaceAll(r.Name, ".", "-"), strings.ToLower(rand.Text()[:6])),
		Digest:  fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v %t %q", r.Spec, r.Checkpoint, args))),
	}}
	for _, arg := range args {
		r.Tmux.Args = append(r.Tmux.Args, []byte(arg))
	}
	return r
}

// checkSameTmux lets only the command line that started a session attach to it. Any
// other would seem to have a policy, or a command, that it has not.
func checkSameTmux(name string, record registry.Record, request *TmuxRequest) error {
	switch {
	case record.Tmux == nil:
		return fmt.Errorf("the sandbox %s is running, and was not started with --tmux\nchoose another name", name)
	case record.Tmux.Digest != request.Digest:
		return fmt.Errorf("the sandbox %s is already running, with another command, other flags or in another directory\n"+
			"attach to it with paddock run --tmux --name %[1]s, or choose another name", name)
	}
	return nil
}

func (s *Supervisor) startTmux(request *TmuxRequest) error {
	var args []string
	for _, arg := range request.Args {
		args = append(args, string(arg))
	}
	status, output, err := s.tmuxStep(s.host.starting, tmux.Start, args...)
	switch image := s.View().Image(); {
	case err != nil:
		return s.Explain(err)
	case status == tmux.StatusMissing && image != "":
		return fmt.Errorf("--tmux needs tmux, which the image %s lacks\nchoose one that has it, or the host's programs with --image host", text.Escape(image))
	case status == tmux.StatusMissing:
		return errors.New("--tmux needs tmux, which is not on the sandbox's PATH\ninstall it, or show its directory with --read")
	case status != 0:
		return fmt.Errorf("tmux did not start in the sandbox: %s\nsee whether paddock run -- tmux works with the same flags", strings.TrimSpace(output))
	}
	return nil
}

// followTmux ends a detached sandbox with its session.
func (s *Supervisor) followTmux() {
	s.activity.count(+1) // a session is never idle
	_, unseen, err := s.tmuxStep(context.Background(), tmux.Wait)
	if s.ending.Load() || s.Err() != nil || errors.Is(err, link.ErrClosed) {
		return // whatever ends the sandbox says why
	}
	if unseen != "" {
		s.host.Notify(fmt.Sprintf("the command in %s ended at %s %s", s.claim.Name, time.Now().Format(time.DateTime), unseen))
		if kept := s.Kept(); kept != "" {
			s.host.Notify(kept)
		}
	}
	// A terminal that saw the end still has to ask for its report.
	for deadline := time.Now().Add(5 * time.Second); s.attachments() > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	s.Stop(errors.New("the sandbox's tmux session has ended"))
}

func (s *Supervisor) attachments() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tallies)
}

// tmuxStep runs a step inside, and returns the start of what it printed. ctx may be nil.
func (s *Supervisor) tmuxStep(ctx context.Context, step string, args ...string) (status uint8, output string, err error) {
	read, write, err := os.Pipe()
	if err != nil {
		return 0, "", err
	}
	defer read.Close()
	s.mu.Lock()
	session := tmux.Session(s.record.Tmux.Session)
	s.mu.Unlock()
	command := s.Command()
	err = command.Start(&link.Exec{Args: session.Command(step, args...), Streams: [3]link.Stream{link.Null, link.Attached, link.Null}}, write)
	_ = write.Close()
	if err != nil {
		return 0, "", err
	}
	if ctx != nil {
		defer context.AfterFunc(ctx, func() { _ = command.Kill() })()
	}
	printed := make(chan []byte, 1)
	go func() {
		data, _ := io.ReadAll(io.LimitReader(read, 8<<10))
		printed <- data
		_, _ = io.Copy(io.Discard, read)
	}()
	exited, err := command.Wait()
	if err != nil {
		return 0, "", err
	}
	// Something inside could hold the pipe open for ever.
	_ = read.SetReadDeadline(time.Now().Add(time.Second))
	return exited.Status, string(<-printed), nil
}
