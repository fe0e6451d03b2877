package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/shed"
	"github.com/paddock/paddock/internal/view"
)

// Role is the hidden command with which the binary becomes a detached supervisor.
const Role = "__supervise"

// news is one line from a starting supervisor to the process that started it.
type news struct {
	Notice, Progress, Error string
	// Busy says that another process has the name.
	Busy, Ready bool
}

// Up starts a lasting sandbox, or a tmux session, in a process of its own, unless it already runs,
// and returns when it takes commands. It reports whether it was the one to start it.
func Up(ctx context.Context, host Host, request Request) (started bool, err error) {
	_, dirs, err := view.Locate(host.Environ)
	if err != nil {
		return false, err
	}
	if err := errors.Join(registry.CheckName(request.Name), Anchor(&request.Spec)); err != nil {
		return false, err
	}
	sandboxes := registry.Open(dirs)
	for ctx.Err() == nil {
		if entry, err := sandboxes.Find(request.Name); err == nil && entry.Running() {
			call, cancel := context.WithTimeout(ctx, 10*time.Second)
			err := remote.Call(call, entry, api.Status, nil, nil)
			cancel()
			switch {
			case err == nil:
				return false, checkSame(entry, request)
			case errors.Is(err, context.DeadlineExceeded):
				return false, err
			}
			time.Sleep(10 * time.Millisecond) // it is starting, or ending
		} else if err := spawn(ctx, host, request); !errors.Is(err, registry.ErrRunning) {
			return err == nil, err
		}
	}
	return false, ctx.Err()
}

func checkSame(entry registry.Entry, request Request) error {
	record, err := entry.Record()
	switch {
	case err != nil:
		return err
	case request.Tmux != nil:
		return checkSameTmux(entry.Name, record, request.Tmux)
	case !record.Lasting:
		return fmt.Errorf("%s is a paddock run that has not ended\nchoose another name", entry.Name)
	case !request.Spec.Bare() && !keepingMode(request.Spec, record.Spec).Equal(record.Spec):
		return fmt.Errorf("the sandbox %s is already running, with other flags or in another directory\n"+
			"change it with paddock set, or run paddock stop %[1]s first", entry.Name)
	}
	return nil
}

func spawn(ctx context.Context, host Host, request Request) error {
	input, err := json.Marshal(request)
	if err != nil {
		return err
	}
	read, write, err := os.Pipe()
	if err != nil {
		return err
	}
	defer read.Close()
	closeInherited()
	cmd := exec.Command(host.Guest, Role)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", host.Environ, []*os.File{write}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The start goes on only while this is open, so it ends however this process does.
	wanted, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	_ = write.Close()
	if err != nil {
		return fmt.Errorf("cannot start the supervisor: %w\nrun paddock doctor", err)
	}
	defer wanted.Close()
	defer context.AfterFunc(ctx, func() { _ = wanted.Close() })()
	_, _ = wanted.Write(input) // if it fails, so does the read
	for lines := json.NewDecoder(read); ; {
		var n news
		if lines.Decode(&n) != nil {
			return fmt.Errorf("the supervisor ended before the sandbox was up (%w)\nrun paddock up again", cmd.Wait())
		}
		switch {
		case n.Ready:
			return cmd.Process.Release()
		case n.Busy:
			_ = cmd.Wait()
			return registry.ErrRunning
		case n.Error != "":
			_ = cmd.Wait()
			return errors.New(n.Error)
		case n.Notice != "" && host.Notify != nil:
			host.Notify(n.Notice)
		case n.Progress != "" && host.Progress != nil:
			host.Progress(n.Progress)
		}
	}
}

// closeInherited keeps what the user's shell left open from a process that may
// outlive it by days, and would keep a pipe's reader waiting that long.
func closeInherited() {
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// Detached is the main function of the process that Up starts.
func Detached(guest string) error {
	const newsFD = 3
	syscall.CloseOnExec(newsFD)
	pipe := os.NewFile(newsFD, "news")
	var telling sync.Mutex
	tell := func(n news) {
		telling.Lock()
		defer telling.Unlock()
		_ = json.NewEncoder(pipe).Encode(n) // its caller may have gone
	}
	var request Request
	if err := json.NewDecoder(io.LimitReader(os.Stdin, 64<<20)).Decode(&request); err != nil {
		return fmt.Errorf("%s is for paddock up to run: %w", Role, err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	running, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	go func() { stop(fmt.Errorf("%w by a signal (%s)", ErrStopped, <-signals)) }()
	starting, giveUp := context.WithCancel(running)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		giveUp()
	}()
	s, err := StartUntil(starting, Host{
		Guest: guest, Environ: os.Environ(),
		Notify:   func(message string) { tell(news{Notice: message}) },
		Progress: func(message string) { tell(news{Progress: message}) },
	}, request)
	if errors.Is(err, ErrStopped) {
		err = fmt.Errorf("%w before it was up\nrun paddock up again", err)
	}
	if err != nil {
		tell(news{Error: err.Error(), Busy: errors.Is(err, registry.ErrRunning)})
		return err
	}
	s.Detach()
	shed.Soon()
	go s.Watch()
	if request.Held {
		s.expectHolder()
	}
	if request.Tmux != nil {
		go s.followTmux()
	}
	tell(news{Ready: true})
	_ = pipe.Close()
	select {
	case <-running.Done():
		s.Stop(context.Cause(running))
	case <-s.Done():
	}
	return nil
}
