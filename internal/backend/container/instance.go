package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/link/stream"
	"github.com/paddock/paddock/internal/plan"
)

const (
	// trust is how long a guest has to end by itself, before the engine is told to kill it.
	trust = time.Second
	// statusKilled is what an engine's client exits with when SIGKILL has ended the guest.
	statusKilled = 128 + int(syscall.SIGKILL)
)

type instance struct {
	engine *engine
	layout *layout
	notify func(string)
	// limited says that there is a limit on memory.
	limited bool
	hello   *link.Hello
	image   string
	env     []string

	// client is the engine's program. Its standard streams are the link.
	client *exec.Cmd
	pipes  pipes
	conn   link.Conn
	said   capped.Head
	exited chan struct{}

	// mu keeps Stop from closing the layout under a Restore.
	mu      sync.Mutex
	stopped bool
	// forced says that it was Stop that had the guest killed.
	forced bool
}

// pipes are this side's ends of the client's standard input and output.
type pipes struct{ to, from *os.File }

func (p pipes) Read(data []byte) (int, error)  { return p.from.Read(data) }
func (p pipes) Write(data []byte) (int, error) { return p.to.Write(data) }

// Close leaves the client its output, or it would die before it has removed the container.
func (p pipes) Close() error {
	go io.Copy(io.Discard, p.from) //nolint:errcheck // it ends with the client
	return p.to.Close()
}

// spawn starts the client. If this process dies the client's input closes, the guest
// exits, and the engine removes the container.
func (i *instance) spawn(args []string) error {
	stdin, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	from, stdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, to.Close())
	}
	defer stdout.Close()
	client := i.engine.runner.Command(context.Background(), i.engine.program, args...)
	i.said.Most = 8 << 10
	client.Stdin, client.Stdout, client.Stderr = stdin, stdout, &i.said
	client.WaitDelay = 200 * time.Millisecond // something that the engine leaves running may hold the last
	if err := client.Start(); err != nil {
		return errors.Join(err, to.Close(), from.Close())
	}
	i.client, i.pipes, i.exited = client, pipes{to, from}, make(chan struct{})
	i.conn = stream.Host(i.pipes)
	go func() {
		_ = client.Wait() // ProcessState has the result
		close(i.exited)
	}()
	return nil
}

func (i *instance) Link() link.Conn { return i.conn }

func (i *instance) ImageEnv() []string { return i.env }

func (i *instance) ImageName() string { return i.image }

// Restore can only tell whether it is needed.
func (i *instance) Restore(covers []plan.Cover) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stopped {
		return nil // there is nothing left to guard against
	}
	return i.layout.check(covers, i.notify)
}

func (i *instance) Stop() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stopped {
		return
	}
	i.stopped = true
	defer i.layout.close()
	if err := i.end(); err != nil {
		_ = i.layout.stage.lock.Close()
		i.notify(fmt.Sprintf("%s could not remove the container paddock-%s: %v\nrun paddock prune once it answers again", i.engine.kind, i.layout.stage.id(), err))
		return
	}
	_ = i.layout.stage.remove() // prune takes what is left
}

// end returns when the container has gone. A guest exits as soon as its input closes,
// which is quicker than any request to the engine.
func (i *instance) end() (err error) {
	if i.client == nil {
		return nil
	}
	defer i.pipes.from.Close()
	defer i.conn.Close()
	_ = i.pipes.to.Close()
	if !i.awaitClient(trust) {
		i.forced = true
		err = i.engine.remove(i.layout.stage.labels())
		if !i.awaitClient(5 * trust) {
			_ = i.client.Process.Kill()
			<-i.exited
		}
	}
	if i.client.ProcessState.Success() {
		return nil
	}
	// The client may have died without its container.
	if err = i.engine.remove(i.layout.stage.labels()); err != nil && i.hello == nil && i.engine.ping() != nil {
		return nil // an engine that never answered has made none
	}
	return err
}

func (i *instance) awaitClient(limit time.Duration) bool {
	select {
	case <-i.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// outOfMemory is asked after Stop. The container has gone with its counts by then, so
// a kill under a memory limit is taken for the kernel's.
func (i *instance) outOfMemory() bool {
	return i.limited && !i.forced && i.client.ProcessState.ExitCode() == statusKilled
}

func (i *instance) Explain(err error) error {
	if _, refused := errors.AsType[*link.Failed](err); refused {
		i.Stop()
		return fmt.Errorf("%w\ncheck the rule that it names, or run paddock doctor", err)
	}
	// The client's status is the only account of a guest that was killed.
	i.awaitClient(5 * trust)
	i.Stop()
	if i.outOfMemory() {
		return fmt.Errorf("%w: %w", err, backend.ErrOutOfMemory)
	}
	said := gist(fmt.Sprintf("%s ended with %s\n%s", i.engine.kind, i.client.ProcessState, i.said.String()))
	return fmt.Errorf("%w: %s\ncheck that nothing has stopped the container or its engine, and run paddock doctor", err, said)
}
