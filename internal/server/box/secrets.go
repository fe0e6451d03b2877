package box

import (
	"log/slog"
	"slices"
	"strconv"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/view"
)

// Variable is a secret of which the sandbox holds only a placeholder.
type Variable struct {
	Name, Value string
	// Hosts are where the value is put into headers. None means wherever the session may connect.
	Hosts []string
}

// secrets turns variables into a policy's secrets. Each value is handed over in an environment that
// exists only in memory, under a name that is never used again, so a new value is a new source.
type secrets struct {
	held   map[string]heldSecret
	serial int
}

type heldSecret struct {
	Variable
	source string
}

// checkValue's error never holds the value.
func checkValue(value string) error {
	_, err := secret.NewVault("").Read(policy.Setting[policy.Secret]{}, func() (string, error) { return value, nil })
	return err
}

func (s *secrets) revise(variables []Variable, log *slog.Logger) (settings []policy.Setting[policy.Secret], environ []string, changed bool) {
	held := map[string]heldSecret{}
	for _, v := range variables {
		if _, twice := held[v.Name]; twice {
			continue
		} else if err := checkValue(v.Value); err != nil {
			log.Warn("a credential is left out", "name", v.Name, "error", err)
			continue
		}
		h, ok := s.held[v.Name]
		if !ok || h.Value != v.Value || !slices.Equal(h.Hosts, v.Hosts) {
			s.serial++
			h, changed = heldSecret{v, "credential " + strconv.Itoa(s.serial)}, true
		}
		rule := policy.Secret{Env: v.Name, From: policy.Source{Kind: policy.FromEnv, Ref: h.source}, Anywhere: len(v.Hosts) == 0}
		for _, name := range v.Hosts {
			if host, ok := parseHost(name); ok {
				rule.Hosts = append(rule.Hosts, host)
			}
		}
		held[v.Name], environ = h, append(environ, h.source+"="+v.Value)
		settings = append(settings, policy.Setting[policy.Secret]{Value: rule, Origin: policy.Origin{Source: "a vault"}})
	}
	changed = changed || len(held) != len(s.held)
	s.held = held
	return settings, environ, changed
}

// setVariables leaves a sandbox that must be stopped if it fails.
func (r *running) setVariables(variables []Variable) error {
	settings, environ, changed := r.secrets.revise(variables, r.log)
	if !changed {
		return nil
	}
	_, _, err := r.sandbox.Change(view.Wanted{Network: r.network, Secrets: settings, Environ: environ}, func() error { return nil })
	return err
}

// placeholders returns what the variables hold inside.
func (r *running) placeholders() map[string]string {
	all := map[string]string{}
	for _, s := range r.sandbox.View().Vault.Secrets() {
		all[s.Rule.Env] = s.Placeholder
	}
	return all
}
