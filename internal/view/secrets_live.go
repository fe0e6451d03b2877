package view

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text"
)

// ErrVisible reports a secret whose file only a start can hide.
var ErrVisible = errors.New("its file can be read inside, and only a start can hide it")

// reviser is what Build leaves for changes to the network and the secrets.
type reviser struct {
	sources *secretSources
	// ctx ends with the view.
	ctx context.Context
	// first and last are the secrets of the start, and those in force.
	first, last []held
}

// held is a secret of the policy's. An optional one may have no value.
type held struct {
	setting policy.Setting[policy.Secret]
	value   *secret.Secret
}

// Wanted is a new network and new secrets for a running sandbox.
type Wanted struct {
	Network policy.Network
	Secrets []policy.Setting[policy.Secret]
	// Environ is where a secret is read that has not been read yet.
	Environ []string
	// Reread names a secret to read even if it has been.
	Reread string
	// Loans are a child's secrets, in place of Secrets. Its Network already allows their hosts.
	Loans *Loans
}

// Revision is what a view becomes with a change. Nothing holds before Commit.
type Revision struct {
	Effective *policy.Policy
	Env       []string
	// Notes are for the user.
	Notes []string

	view    *View
	secrets []held
}

// Revise works out a change, and reads its new secrets. The caller makes one at a time.
func (v *View) Revise(wanted Wanted) (*Revision, error) {
	if v.Authority == nil && (len(wanted.Network.Rules) > 0 || v.asksForSecret(wanted)) {
		return nil, errors.New("this run started without the CA that secrets and request rules need\n" +
			"put them in the policy and run it again, or use paddock up, which always makes one")
	}
	r := &Revision{Effective: policy.Merge(v.Effective), view: v}
	r.Effective.Secrets = nil
	b := v.reviser.builder(wanted.Environ)
	for _, setting := range wanted.Secrets {
		h, ok := v.reviser.known(setting)
		if !ok || setting.Value.Env == wanted.Reread {
			var err error
			if h, err = r.read(b, setting); err != nil {
				return nil, err
			}
		}
		r.secrets = append(r.secrets, h)
		if h.value != nil {
			r.Effective.Secrets = append(r.Effective.Secrets, setting)
		}
	}
	r.Effective.Network = wanted.Network.Allowing(r.Effective.Secrets)
	r.Effective.Network.Allow = append(r.Effective.Network.Allow, v.toolHosts()...)
	if wanted.Loans != nil {
		r.Effective.Network, r.secrets = wanted.Network, v.borrow(*wanted.Loans)
		for _, h := range r.secrets {
			r.Effective.Secrets = append(r.Effective.Secrets, h.setting)
		}
	}
	b = v.reviser.builder(nil) // not the one that the sources keep
	b.Policy = r.Effective
	r.placeSecrets(b.describe())
	return r, nil
}

func (v *View) asksForSecret(wanted Wanted) bool {
	return wanted.Reread != "" || slices.ContainsFunc(wanted.Secrets, func(s policy.Setting[policy.Secret]) bool {
		_, known := v.reviser.known(s)
		return !known
	})
}

// toolHosts returns the allow rules that come from the settings of the user's tools.
func (v *View) toolHosts() []policy.Setting[policy.HostRule] {
	return slices.DeleteFunc(slices.Clone(v.Effective.Network.Allow), func(rule policy.Setting[policy.HostRule]) bool {
		return rule.Origin.Layer != "npmrc"
	})
}

func (r *reviser) known(setting policy.Setting[policy.Secret]) (held, bool) {
	for _, h := range slices.Concat(r.last, r.first) {
		if reflect.DeepEqual(h.setting, setting) {
			return h, true
		}
	}
	return held{}, false
}

// builder returns a copy of Build's that looks at the host afresh.
func (r *reviser) builder(environ []string) *builder {
	r.sources.judging.Lock()
	defer r.sources.judging.Unlock()
	b := *r.sources.b
	fresh := newBuilder(Config{Environ: environ})
	b.Policy, b.Environ, b.hostEnv, b.paths, b.worked = fresh.Policy, environ, fresh.hostEnv, fresh.paths, fresh.worked
	return &b
}

func (r *Revision) read(b *builder, setting policy.Setting[policy.Secret]) (held, error) {
	from := r.view.reviser
	own := *b // each source judges links under a lock of its own
	own.Policy, own.paths, own.worked = new(policy.Policy), hostpath.Resolver{}, map[string]bool{}
	load, err := (&secretSources{b: &own, running: from.sources.running}).open(from.ctx, setting)
	if err != nil {
		return held{}, err
	}
	value, err := r.view.Vault.Read(setting, load)
	switch {
	case setting.Value.Optional && (errors.Is(err, secret.ErrNoValue) || errors.Is(err, secret.ErrShort)):
		why, _, _ := strings.Cut(err.Error(), "\n")
		r.Notes = append(r.Notes, fmt.Sprintf("left out %s: %s\ngive its source a value, and set it again", secretName(setting), why))
		value = nil
	case err != nil:
		return held{}, secretError(setting, err)
	}
	// Opening the source has listed the file that a start would hide.
	if slices.ContainsFunc(own.Policy.Files.Hide, func(file policy.Setting[string]) bool { return b.mayShow(file.Value) }) {
		return held{}, fmt.Errorf("cannot add %s: %w\nmove the file out of the sandbox's sight, or stop the sandbox first", secretName(setting), ErrVisible)
	}
	return held{setting, value}, nil
}

// mayShow also counts a copy in a private workspace, and a mount at another path.
func (b *builder) mayShow(path string) bool {
	return b.Shows(path) || b.Private.holds(path) || slices.ContainsFunc(b.Plan.Mounts, func(m plan.Mount) bool {
		return m.Kind == plan.Bind && m.Source != "" && m.Source != m.Path && hostpath.Within(path, m.Source)
	})
}

// placeSecrets makes the environment from that of the start.
func (r *Revision) placeSecrets(description string) {
	const described = "PADDOCK_POLICY_JSON"
	v := r.view
	var values []*secret.Secret
	replaced := map[string]bool{described: true}
	for _, h := range slices.Concat(v.reviser.first, r.secrets) {
		replaced[h.setting.Value.Env] = replaced[h.setting.Value.Env] || h.value != nil
	}
	for _, h := range r.secrets {
		if h.value != nil {
			values = append(values, h.value)
			r.Env = append(r.Env, h.setting.Value.Env+"="+h.value.Placeholder)
		}
	}
	masker := v.Vault.MaskerWith(values)
	for _, entry := range v.Env {
		name, _, _ := strings.Cut(entry, "=")
		leaks := masker.Redact(entry) != entry
		if leaks && v.Vault.Redact(entry) == entry {
			r.Notes = append(r.Notes, fmt.Sprintf("the variable %s has given commands a secret's real value, and those that still run keep it\n"+
				"later ones do not get it; restart the sandbox, and replace the value if they are not to have it", text.Escape(masker.Redact(name))))
		}
		if !leaks && !replaced[name] {
			r.Env = append(r.Env, entry)
		}
	}
	r.Env = append(r.Env, described+"="+description)
	slices.Sort(r.Env)
}

// Commit puts the secrets into the vault, beside those of the user's tools.
func (r *Revision) Commit() {
	v := r.view
	secrets := slices.DeleteFunc(slices.Clone(v.Vault.Secrets()), func(s *secret.Secret) bool {
		return slices.ContainsFunc(v.reviser.last, func(h held) bool { return h.value == s })
	})
	for _, h := range r.secrets {
		if h.value != nil {
			secrets = append(secrets, h.value)
		}
	}
	v.Vault.Replace(secrets)
	v.reviser.last = r.secrets
}
