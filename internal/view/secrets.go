package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text"
)

// addSecrets carries out [[secrets]]. Those without a value leave the policy.
func (b *builder) addSecrets() error {
	settings := b.Policy.Secrets
	sources := &secretSources{b: b, running: new(sync.RWMutex)}
	ctx, cancel := context.WithCancel(context.Background())
	b.reviser = &reviser{sources: sources, ctx: ctx}
	b.closers = append(b.closers, func() {
		cancel()
		sources.wait()
	})
	if b.Child != nil {
		return b.borrowSecrets()
	}
	loads := make([]func() (string, error), len(settings))
	for i, setting := range settings {
		var err error
		if loads[i], err = sources.open(ctx, setting); err != nil {
			return err
		}
	}

	vault, errs := b.vault(), make([]error, len(settings))
	read := make([]held, len(settings))
	b.reviser.first, b.reviser.last = read, read
	var reading sync.WaitGroup
	for i, setting := range settings {
		read[i].setting = setting
		reading.Go(func() { read[i].value, errs[i] = vault.Add(setting, loads[i]) })
	}
	reading.Wait()

	b.Policy.Secrets = nil
	for i, setting := range settings {
		switch err := errs[i]; {
		case err == nil:
			b.Policy.Secrets = append(b.Policy.Secrets, setting)
		case setting.Value.Optional && errors.Is(err, secret.ErrNoValue):
		case setting.Value.Optional && errors.Is(err, secret.ErrShort):
			b.Notify(fmt.Sprintf("left out %s: %v", secretName(setting), err))
		default:
			return secretError(setting, err)
		}
	}
	b.Policy.Network = b.Policy.Network.Allowing(b.Policy.Secrets)
	return nil
}

// addOwnSecret adds a secret whose value Paddock reads itself, and allows its
// hosts. Its Env is only a name, and no variable is set. It must come before
// addCertificates. The error wraps secret.ErrNoValue or secret.ErrShort for a
// value that is empty or too short.
func (b *builder) addOwnSecret(s policy.Setting[policy.Secret], load func() (string, error)) (placeholder string, err error) {
	added, err := b.vault().Add(s, load)
	if err != nil {
		return "", secretError(s, err)
	}
	b.Policy.Network = b.Policy.Network.Allowing([]policy.Setting[policy.Secret]{s})
	return added.Placeholder, nil
}

func (b *builder) vault() *secret.Vault {
	if b.Vault == nil && b.Child != nil {
		b.Vault = b.Child.Parent.Vault.Fork()
	} else if b.Vault == nil {
		b.Vault = secret.NewVault(b.workspace)
	}
	return b.Vault
}

func secretName(s policy.Setting[policy.Secret]) string {
	return fmt.Sprintf("the secret %s (%s)", text.Escape(s.Value.Env), text.Escape(s.Origin.String()))
}

func secretError(s policy.Setting[policy.Secret], err error) error {
	if !strings.Contains(err.Error(), "\n") {
		err = fmt.Errorf("%w\ngive its source a value, or set optional = true to run without it", err)
	}
	return fmt.Errorf("cannot read %s: %w", secretName(s), err)
}

// placeSecrets comes last. It sets the placeholders, whatever else has set their
// variables, and takes real values out of all that Build has made.
func (b *builder) placeSecrets() error {
	if len(b.Vault.Secrets()) == 0 {
		return nil
	}
	placeholders := map[string]string{}
	for _, s := range b.Vault.Secrets() {
		if slices.ContainsFunc(b.Policy.Secrets, func(set policy.Setting[policy.Secret]) bool { return set.Value.Env == s.Rule.Env }) {
			placeholders[s.Rule.Env] = s.Placeholder
		}
	}
	b.Env = slices.DeleteFunc(b.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		if placeholders[name] != "" {
			return true
		}
		leaks := b.Vault.Redact(entry) != entry
		if leaks {
			b.Notify(fmt.Sprintf("left out the variable %s, which holds a secret's real value\n"+
				"stop passing it, or give it a [[secrets]] table of its own", text.Escape(b.Vault.Redact(name))))
		}
		return leaks
	})
	for name, placeholder := range placeholders {
		b.Env = append(b.Env, name+"="+placeholder)
	}
	slices.Sort(b.Env)

	for path, mount := range b.mounts {
		if masked := b.Vault.Redact(string(mount.Data)); masked != string(mount.Data) {
			mount.Data = []byte(masked)
			b.mounts[path] = mount
			b.Notify("masked a secret's real value in " + text.Escape(path) + "\nuse the secret's variable there instead")
		}
	}
	return nil
}
