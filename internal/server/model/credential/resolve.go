package credential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/paddock/paddock/internal/hostcmd"
)

const commandTime = 10 * time.Second

// ErrCommands refuses a !command.
var ErrCommands = errors.New("it is a !command, which needs allow_commands = true under [models] in the config; write $! for a plain exclamation mark")

// Resolver turns values into keys.
type Resolver struct {
	Getenv        func(string) string
	AllowCommands bool

	timeout time.Duration // for tests
	running singleflight.Group
	printed sync.Map
}

// Vet refuses a value that could never give a key. It runs nothing.
func (r *Resolver) Vet(value Value) error {
	command, is := value.command()
	switch {
	case !is:
		_, err := Clean(string(value))
		return err
	case !r.AllowCommands:
		return ErrCommands
	case strings.TrimSpace(command) == "":
		return errors.New("no command follows its exclamation mark")
	}
	return nil
}

// Resolve returns a value's key. What a command prints is kept until Forget. No error holds any of either.
func (r *Resolver) Resolve(ctx context.Context, value Value) (string, error) {
	if err := r.Vet(value); err != nil {
		return "", err
	}
	command, is := value.command()
	if !is {
		key, err := value.expand(r.Getenv)
		if err != nil {
			return "", err
		}
		return Clean(key)
	}
	select {
	case result := <-r.running.DoChan(command, func() (any, error) { return r.run(command) }):
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// run has its own deadline, since many may wait for it.
func (r *Resolver) run(command string) (string, error) {
	if key, cached := r.printed.Load(command); cached {
		return key.(string), nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(r.timeout, commandTime))
	defer cancel()
	host := hostcmd.Runner{Environ: os.Environ(), Writable: func(string) bool { return false }}
	output, err := host.Output(ctx, []string{"/bin/sh", "-c", command}, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return "", fmt.Errorf("its command did not finish in %v", commandTime)
	} else if err != nil {
		return "", fmt.Errorf("its command has failed: %w", err)
	}
	key, err := Clean(string(output))
	if err != nil {
		return "", fmt.Errorf("what its command prints is no key: %w", err)
	}
	r.printed.Store(command, key)
	return key, nil
}

// Forget drops a key that has been refused, and reports whether resolving the value again may give another.
func (r *Resolver) Forget(value Value, key string) bool {
	command, is := value.command()
	if is {
		r.printed.CompareAndDelete(command, key)
	}
	return is
}
