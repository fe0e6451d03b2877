package secret

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/policy"
)

// Vault holds one sandbox's secrets. Its methods may be called concurrently, and
// a nil Vault is an empty one that cannot be added to.
type Vault struct {
	redacted
	workspace string

	mu      sync.Mutex
	secrets []*Secret
	// forms spells every value that the vault has ever held.
	forms atomic.Pointer[[][]byte]
}

// Secret is one secret that has a value.
type Secret struct {
	redacted
	Rule        policy.Secret
	Origin      policy.Origin
	Placeholder string

	vault *Vault
	load  func() (string, error)
	// lender, if set, is asked in place of load.
	lender *Secret

	mu    sync.Mutex
	value Value
	read  time.Time
	// refresh is set while the source is being read again.
	refresh *refresh
}

// refresh is one reading of a source, whose result all who wait for it share.
type refresh struct {
	done  chan struct{}
	value Value
	err   error
}

// NewVault returns an empty vault, whose placeholders are those of a workspace.
func NewVault(workspace string) *Vault { return &Vault{workspace: workspace} }

// Add reads a secret with load, which it calls again whenever the value is used
// after its TTL. An error of load must not hold the value.
func (v *Vault) Add(setting policy.Setting[policy.Secret], load func() (string, error)) (*Secret, error) {
	s, err := v.Read(setting, load)
	if err != nil {
		return nil, err
	}
	v.remember(s.value)

	v.mu.Lock()
	defer v.mu.Unlock()
	if slices.ContainsFunc(v.secrets, func(other *Secret) bool { return other.Rule.Env == s.Rule.Env }) {
		return nil, errors.New("another secret has the same name\nrename one of the two")
	}
	v.secrets = append(v.secrets, s)
	return s, nil
}

// Read is like Add, but leaves the vault as it is. The secret is for Replace.
func (v *Vault) Read(setting policy.Setting[policy.Secret], load func() (string, error)) (*Secret, error) {
	s := &Secret{Rule: setting.Value, Origin: setting.Origin, vault: v, load: load, read: time.Now()}
	raw, err := load()
	if err == nil {
		s.value, err = parseValue(raw)
	}
	if err != nil {
		return nil, err
	}
	s.Placeholder = placeholder(v.workspace, s.Rule.Env, s.value)
	return s, nil
}

// Replace makes these the vault's secrets. The values of earlier ones stay masked.
func (v *Vault) Replace(secrets []*Secret) {
	for _, s := range secrets {
		v.remember(s.lastValue())
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.secrets = secrets
}

// MaskerWith returns a Masker that also knows secrets which are not in the vault yet.
func (v *Vault) MaskerWith(secrets []*Secret) *Masker {
	both := new(Vault)
	both.forms.Store(v.forms.Load())
	both.Replace(secrets)
	return both.Masker()
}

func (s *Secret) lastValue() Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value
}

// Secrets lists the secrets.
func (v *Vault) Secrets() []*Secret {
	if v == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clip(v.secrets)
}

// Covers reports whether any secret may be sent to a normalised host.
func (v *Vault) Covers(host string, port uint16) bool {
	return slices.ContainsFunc(v.Secrets(), func(s *Secret) bool { return s.Rule.Covers(host, port) })
}

// Redact masks every value in a text.
func (v *Vault) Redact(s string) string { return v.Masker().Redact(s) }

func (v *Vault) remember(value Value) {
	if value.Short() {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	var forms [][]byte
	if known := v.forms.Load(); known != nil {
		forms = slices.Clone(*known)
	}
	for _, form := range spellings(value.Reveal()) {
		if !slices.ContainsFunc(forms, func(known []byte) bool { return string(known) == form }) {
			forms = append(forms, []byte(form))
		}
	}
	v.forms.Store(&forms)
}

// Value returns the current value. Past the TTL it reads the source first, once
// for all who are waiting, and never falls back on the old value.
func (s *Secret) Value() (Value, error) {
	if s.lender != nil {
		return s.borrowed()
	}
	s.mu.Lock()
	if s.refresh == nil && s.expired() {
		started := &refresh{done: make(chan struct{})}
		s.refresh = started
		go func() {
			defer close(started.done)
			started.value, started.err = s.readSource()
		}()
	}
	value, awaited := s.value, s.refresh
	s.mu.Unlock()
	if awaited == nil {
		return value, nil
	}
	<-awaited.done
	return awaited.value, awaited.err
}

// expired asks both clocks: the monotonic one stands still while a laptop sleeps.
func (s *Secret) expired() bool {
	now := time.Now()
	return s.Rule.TTL > 0 && max(now.Sub(s.read), now.Round(0).Sub(s.read)) >= s.Rule.TTL
}

func (s *Secret) readSource() (value Value, err error) {
	began := time.Now()
	raw, err := s.load()
	if err == nil {
		value, err = parseValue(raw)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh = nil
	if err == nil {
		s.vault.remember(value)
		s.value, s.read = value, began
	}
	return value, err
}
