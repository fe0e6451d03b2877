package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/model/credential"
)

const tokenVariable = "ANTHROPIC_AUTH_TOKEN"

// key is a provider's credential, and where it comes from: stored or variable.
type key struct {
	secret   credential.Value
	stored   credential.Value
	variable string
}

// key prefers what is stored for the provider's base URL. It reads the file each time, and so sees every change.
func (m *Models) key(ctx context.Context, p *provider) (key, error) {
	entries, err := credential.Load(m.dataDir)
	if err != nil {
		return key{}, err
	}
	entry, stored := entries[p.name]
	if meant, _ := cleanURL(entry.BaseURL); stored && meant == p.baseURL {
		secret, err := m.values.Resolve(ctx, entry.Value)
		if err != nil {
			return key{stored: entry.Value}, fmt.Errorf("the stored credential for %s cannot be used: %w", p.name, err)
		}
		return key{secret: credential.Value(secret), stored: entry.Value}, nil
	}
	variables := []string{p.keyVariable}
	if p.name == anthropicName {
		variables = append(variables, tokenVariable)
	}
	for _, variable := range variables {
		if variable == "" || m.values.Getenv(variable) == "" {
			continue
		}
		secret, err := credential.Clean(m.values.Getenv(variable))
		if err != nil {
			err = fmt.Errorf("the credential in %s cannot be used: %w", variable, err)
		}
		return key{secret: credential.Value(secret), variable: variable}, err
	}
	switch {
	case stored:
		return key{}, fmt.Errorf("the stored credential for %s is meant for another base URL; run paddockd auth set %[1]s again, with --base-url", p.name)
	case p.keyless:
		return key{}, nil
	case p.keyVariable == "":
		return key{}, fmt.Errorf("there is no credential for %s; run paddockd auth set %[1]s", p.name)
	}
	return key{}, fmt.Errorf("there is no credential for %s; run paddockd auth set %[1]s, or start paddockd with %s", p.name, p.keyVariable)
}

// Status says where a provider's credential comes from. It holds no part of it.
type Status struct {
	Provider string `json:"provider"`
	BaseURL  string `json:"base_url"`
	Source   string `json:"source"`
	// Problem is why the provider cannot be used, or "".
	Problem string `json:"problem"`
}

// Statuses works out each provider's credential, and so runs the commands that are allowed.
func (m *Models) Statuses(ctx context.Context) (all []Status, err error) {
	entries, err := credential.Load(m.dataDir)
	if err != nil {
		return nil, err
	}
	for _, p := range m.providers {
		k, err := m.key(ctx, p)
		status := Status{Provider: p.name, BaseURL: p.baseURL, Source: cmp.Or(k.variable, "none")}
		if k.stored != "" {
			status.Source = "stored, " + k.stored.String()
		}
		if err := cmp.Or(p.located(), err); err != nil {
			status.Problem = err.Error()
		}
		all = append(all, status)
	}
	for name, entry := range entries {
		if m.providers[name] == nil {
			all = append(all, Status{name, entry.BaseURL, "stored, " + entry.Value.String(), "the config names no such provider"})
		}
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.Provider, b.Provider) })
	return all, nil
}

// Destination returns the base URL that a provider's new credential is for: the given one, or else the one in force.
func (m *Models) Destination(name, given string) (string, error) {
	p := m.providers[name]
	if p == nil {
		return "", errors.New("there is no such provider; " + m.providerNames()) // the name may be a key in the wrong place
	}
	baseURL, err := cleanURL(cmp.Or(given, p.baseURL))
	if err != nil {
		return "", fmt.Errorf("--base-url %w", err)
	} else if baseURL == "" {
		return "", errors.New("say with --base-url where this credential may be sent")
	}
	return baseURL, nil
}

// Store keeps a credential for a Destination.
func (m *Models) Store(name, baseURL string, value credential.Value) error {
	if err := m.values.Vet(value); err != nil {
		return fmt.Errorf("the credential is refused: %w", err)
	}
	return credential.Change(m.dataDir, func(entries map[string]credential.Entry) error {
		entries[name] = credential.Entry{Value: value, BaseURL: baseURL}
		return nil
	})
}

// Remove forgets a stored credential.
func (m *Models) Remove(name string) error {
	return credential.Change(m.dataDir, func(entries map[string]credential.Entry) error {
		if _, stored := entries[name]; !stored {
			return errors.New("no credential is stored under that name; paddockd auth status lists them")
		}
		delete(entries, name)
		return nil
	})
}

func (m *Models) providerNames() string {
	return "the providers are " + strings.Join(slices.Sorted(maps.Keys(m.providers)), ", ") + ", and [models.providers] in the config adds more"
}

func (p *provider) located() error {
	if p.baseURL == "" {
		return fmt.Errorf("the address of %s is not known; start paddockd with %s_BASE_URL, which ends in /v1", p.name, strings.ToUpper(p.name))
	}
	return nil
}
