package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text"
)

// Loans are the secrets of a parent's policy, as they are in force at one moment.
type Loans struct{ held []held }

// Loans is not called during a change.
func (v *View) Loans() Loans {
	return Loans{slices.DeleteFunc(slices.Clone(v.reviser.last), func(h held) bool { return h.value == nil })}
}

// Credential is a secret that goes only to a child's model.
type Credential struct {
	Name  string
	Value secret.Value
	// Prefix, if set, starts the placeholder.
	Prefix string
}

// borrow returns the child's side of loans, keeping what it already has of them.
func (v *View) borrow(loans Loans) (borrowed []held) {
	for _, loan := range loans.held {
		i := slices.IndexFunc(v.reviser.last, func(h held) bool { return h.value.BorrowedFrom(loan.value) })
		if i >= 0 {
			borrowed = append(borrowed, v.reviser.last[i])
		} else {
			borrowed = append(borrowed, held{loan.setting, v.Vault.Borrow(loan.value)})
		}
	}
	return borrowed
}

// borrowSecrets is a child's addSecrets. It reads no source.
func (b *builder) borrowSecrets() error {
	vault := b.vault()
	borrowed := b.borrow(b.Child.Secrets)
	b.reviser.first, b.reviser.last = borrowed, borrowed
	secrets := vault.Secrets()
	for _, h := range borrowed {
		secrets = append(secrets, h.value)
	}
	vault.Replace(secrets)
	b.Credentials = map[string]*secret.Secret{}
	for _, c := range b.Child.Credentials {
		model := b.Child.Model
		if err := CheckCredential(model, c); err != nil {
			return err
		}
		rule := policy.Secret{Env: "model:" + c.Name, Hosts: []policy.HostRule{model.Rule()}, OverLoopback: model.Local()}
		b.Credentials[c.Name] = vault.Give(policy.Setting[policy.Secret]{Value: rule, Origin: policy.ModelOrigin()}, c.Value, c.Prefix)
	}
	for name, s := range b.Credentials {
		if vault.Redact(s.Placeholder) != s.Placeholder {
			return fmt.Errorf("the prefix of the credential %s holds a secret's real value\ngive only what is public", text.Escape(name))
		}
	}
	return nil
}

// CheckCredential refuses one that the gateway could not deliver. A short value for a server
// without TLS is taken for a word such as "ollama", which stands in for a key that is not checked.
func CheckCredential(model *policy.Endpoint, c Credential) error {
	name := text.Escape(c.Name)
	switch {
	case model == nil:
		return fmt.Errorf("the credential %s has no model to go to\ngive the model's url", name)
	case len(c.Prefix) > 4096 || strings.ContainsFunc(c.Prefix, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fmt.Errorf("the prefix of the credential %s is not a word of printable ASCII\ncorrect it", name)
	case !model.TLS && !model.Local() && !c.Value.Short():
		return fmt.Errorf("the model's credential (%s) would cross the network to %s without TLS\n"+
			"use an https:// address or a tunnel from localhost; if the server checks no key, give it a word of under 8 characters", name, model.Rule())
	}
	return nil
}
