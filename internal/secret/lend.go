package secret

import (
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/policy"
)

// Fork returns an empty vault that masks what this one does now.
func (v *Vault) Fork() *Vault {
	fork := NewVault(v.workspace)
	fork.forms.Store(v.forms.Load())
	return fork
}

// Borrow returns a secret that always has another vault's value. It is for Replace.
func (v *Vault) Borrow(lender *Secret) *Secret {
	return &Secret{Rule: lender.Rule, Origin: lender.Origin, Placeholder: lender.Placeholder, vault: v, lender: lender, value: lender.lastValue()}
}

// BorrowedFrom reports whether a secret is another's loan.
func (s *Secret) BorrowedFrom(lender *Secret) bool { return s.lender == lender }

func (s *Secret) borrowed() (Value, error) {
	value, err := s.lender.Value()
	if err == nil && value.text != s.lastValue().text {
		s.Set(value)
	}
	return value, err
}

// ParseGiven takes a value that a caller hands over. Unlike one of a policy's, it may be
// too short to mask, as the keys of local model servers are.
func ParseGiven(raw string) (Value, error) {
	value, err := parseValue(raw)
	if errors.Is(err, ErrShort) {
		return Value{text: new(strings.TrimSpace(raw))}, nil
	}
	return value, err
}

// Short reports whether a value is too short to be masked.
func (v Value) Short() bool { return len(v.Reveal()) < minSize }

// Give adds a secret that has no source. Its placeholder starts with prefix, or if that is
// empty with the value's public one.
func (v *Vault) Give(setting policy.Setting[policy.Secret], value Value, prefix string) *Secret {
	s := &Secret{Rule: setting.Value, Origin: setting.Origin, vault: v, value: value}
	if s.Placeholder = placeholder(v.workspace, s.Rule.Env, value); prefix != "" {
		s.Placeholder = prefix + placeholder(v.workspace, s.Rule.Env, Value{text: new("")})
	}
	v.Replace(append(v.Secrets(), s))
	return s
}

// Set replaces the value. Earlier ones stay masked.
func (s *Secret) Set(value Value) {
	s.vault.remember(value)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.value = value
}
