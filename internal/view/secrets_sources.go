package view

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text"
)

const (
	// commandTime leaves room for a password manager to ask for a fingerprint.
	commandTime   = time.Minute
	maxSecretFile = 64 << 10
)

// secretSources reads secrets, during Build and for as long as the sandbox runs.
type secretSources struct {
	b *builder
	// judging guards what the builder remembers about links.
	judging sync.Mutex
	// running is held for reading by every command.
	running *sync.RWMutex
}

// wait returns once the commands, which have been told to end, are gone.
func (s *secretSources) wait() {
	s.running.Lock()
	defer s.running.Unlock()
}

// open returns the function that reads a secret.
func (s *secretSources) open(ctx context.Context, setting policy.Setting[policy.Secret]) (func() (string, error), error) {
	ref := setting.Value.From.Ref
	switch setting.Value.From.Kind {
	case policy.FromFile:
		return s.file(rule{"the secret " + setting.Value.Env + " from", policy.Setting[string]{Value: ref, Origin: setting.Origin}})
	case policy.FromCommand:
		return func() (string, error) { return s.run(ctx, ref) }, nil
	}
	return func() (string, error) {
		if value := s.b.getenv(ref); value != "" {
			return value, nil
		}
		return "", noValue("$" + ref + " is not set on the host\nexport it, or set optional = true to run without it")
	}, nil
}

// noValue is secret.ErrNoValue in other words.
type noValue string

func (e noValue) Error() string { return string(e) }
func (noValue) Unwrap() error   { return secret.ErrNoValue }

// run shows neither the command nor what it prints, since each may hold the value.
func (s *secretSources) run(ctx context.Context, command string) (string, error) {
	s.running.RLock()
	defer s.running.RUnlock()
	ctx, cancel := context.WithTimeout(ctx, commandTime)
	defer cancel()
	out, err := hostcmd.Runner{Environ: s.b.Environ, Writable: s.b.Writable}.Output(ctx, []string{"/bin/sh", "-c", command}, nil)
	if err == nil {
		return string(out), nil
	}
	why := fmt.Sprintf("its command failed: %s\nrun that command on the host, from /, to see why", cause(err))
	// That is how "gh auth token" says that nobody has logged in.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return "", noValue(why)
	}
	return "", errors.New(why)
}

// file also hides the file, wherever the sandbox would see it.
func (s *secretSources) file(r rule) (func() (string, error), error) {
	b := s.b
	expansion, err := b.expander().First(r.Value)
	if err != nil || len(expansion.Paths) == 0 {
		why := text.Escape(expansion.Literal) + " does not exist"
		if err != nil {
			why = cause(err)
		}
		return func() (string, error) { return "", noValue(why + "\ncreate the file, or correct the path") }, nil
	}
	if len(expansion.Paths) > 1 {
		return nil, r.refuse("it matches more than one file", "name one of them")
	}
	named := expansion.Paths[0]
	first, err := b.paths.Resolve(named)
	if err != nil {
		return nil, r.refuse(cause(err), checkPath)
	}
	if err := b.refusePlanted(r, first); err != nil {
		return nil, err
	}
	if b.isOwn(first.Path) {
		return nil, r.refuse(text.Escape(first.Path)+" is among Paddock's own files", "keep the secret in another place")
	}
	if first.Exists && first.Mode.IsRegular() {
		b.Policy.Files.Hide = append(b.Policy.Files.Hide, policy.Setting[string]{Value: first.Path, Origin: r.Origin})
	}
	return func() (string, error) { return s.readFile(r, named, first.Path) }, nil
}

// readFile resolves the path anew, because a secret is often rotated by a link.
func (s *secretSources) readFile(r rule, named, hidden string) (string, error) {
	found, err := new(hostpath.Resolver).Resolve(named)
	if err == nil && found.Path != hidden {
		s.judging.Lock()
		defer s.judging.Unlock()
		if err := s.b.refusePlanted(r, found); err != nil {
			return "", err
		}
		if s.b.Shows(found.Path) || s.b.isOwn(found.Path) {
			return "", fmt.Errorf("%s now leads to a file that a sandbox may see\nstart the sandbox again, which hides that file", text.Escape(named))
		}
	}
	var data []byte
	if err == nil {
		data, err = hostpath.ReadFile(found.Path, maxSecretFile)
	}
	if err != nil {
		return "", fmt.Errorf("%s\ncheck that %s is a file that you can read", cause(err), text.Escape(named))
	}
	return string(data), nil
}
