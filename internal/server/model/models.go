package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/model/credential"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	usualStall = "5m"
	// usualContext is assumed where neither the operator nor the endpoint says.
	usualContext = 128_000
)

// Models are those that the operator offers. One is named claude-… or PROVIDER/MODEL.
type Models struct {
	providers map[string]*provider
	catalog   map[string]Info
	// allow is nil if all are allowed.
	allow   *regexp.Regexp
	dataDir string
	values  credential.Resolver
	client  *http.Client
	stall   time.Duration
}

// New reads no variable but through getenv. The credentials of `paddockd auth` are in dataDir.
func New(config Config, dataDir string, getenv func(string) string) (m *Models, err error) {
	m = &Models{
		catalog: map[string]Info{}, dataDir: dataDir, client: newClient(getenv),
		values: credential.Resolver{Getenv: getenv, AllowCommands: config.AllowCommands},
	}
	if m.stall, err = time.ParseDuration(cmp.Or(config.Stall, usualStall)); err != nil || m.stall <= 0 {
		return nil, errors.New(`models.stall: must be a time such as "90s" or "5m"`)
	}
	if m.providers, err = newProviders(config.Providers, getenv); err != nil {
		return nil, err
	}
	if config.Allow != nil {
		var patterns []string
		for _, pattern := range *config.Allow {
			patterns = append(patterns, strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*"))
		}
		if m.allow, err = regexp.Compile("^(?:" + strings.Join(patterns, "|") + ")$"); err != nil {
			return nil, fmt.Errorf("models.allow: %w", err)
		}
	}
	for _, info := range catalog {
		m.catalog[info.ID] = info
	}
	for id, entry := range config.Catalog {
		if err := m.declare(id, entry); err != nil {
			return nil, fmt.Errorf("models.catalog.%q: %w", id, err)
		}
	}
	return m, nil
}

func (m *Models) declare(id string, entry CatalogConfig) (err error) {
	p, _, err := m.split(id)
	if err != nil {
		return err
	}
	info, known := m.catalog[id]
	if !known && p.name == anthropicName {
		info = claude(id, newest, "high", nil)
	} else if !known {
		info = Info{ID: id, Efforts: efforts}
	}
	if entry.Context < 0 || entry.MaxOutput < 0 || entry.Context > 0 && entry.MaxOutput >= entry.Context {
		return errors.New("context and max_output count tokens, and context is the greater")
	}
	if entry.Context > 0 {
		info.Context, info.MostOutput = entry.Context, min(info.MostOutput, (entry.Context+3)/4)
	}
	if entry.MaxOutput > 0 {
		info.MostOutput, info.limited = entry.MaxOutput, true
	}
	if entry.Price != nil {
		if info.price, err = entry.Price.price(); err != nil {
			return fmt.Errorf("price: %w", err)
		}
	}
	m.catalog[id] = info
	return nil
}

var idPattern = regexp.MustCompile(`^[!-~]{1,256}$`)

// split returns a model's provider, and its name there.
func (m *Models) split(id string) (*provider, string, error) {
	prefix, name, _ := strings.Cut(id, "/")
	switch p := m.providers[prefix]; {
	case !idPattern.MatchString(id):
	case strings.HasPrefix(id, "claude-") && prefix == id:
		return m.providers[anthropicName], id, nil
	case prefix == anthropicName:
		return nil, "", fmt.Errorf("%q is unknown; Anthropic's models have no prefix, as in claude-opus-5-5", id)
	case p != nil && name != "":
		return p, name, nil
	}
	return nil, "", fmt.Errorf("%.100q is unknown; write claude-… or PROVIDER/MODEL, where %s", id, m.providerNames())
}

func (m *Models) find(id string) (info Info, p *provider, name string, err error) {
	if p, name, err = m.split(id); err != nil {
		return info, nil, "", err
	}
	info, known := m.catalog[id]
	switch {
	case m.allow != nil && !m.allow.MatchString(id):
		return info, nil, "", fmt.Errorf("%q is not allowed by models.allow in the server's config; GET /v1/models lists those that are", id)
	case !known && p.name == anthropicName:
		return info, nil, "", unknown(id, "paddockd does not list it"+m.nearestClaude(id))
	case !known:
		info = Info{ID: id, Efforts: efforts}
	}
	if info.Context == 0 {
		listed, _ := p.has(name)
		info.Context = cmp.Or(listed, usualContext)
	}
	info.MostOutput = cmp.Or(info.MostOutput, min(info.Context/4, 32_000))
	return info, p, name, p.located()
}

// nearestClaude suggests an ID, since paddockd run has no route that lists them.
func (m *Models) nearestClaude(id string) string {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(m.catalog)), func(listed string) bool {
		return strings.Contains(listed, "/") || m.allow != nil && !m.allow.MatchString(listed)
	})
	if len(ids) == 0 {
		return ""
	}
	return " (the nearest is " + policy.Nearest(id, ids) + ")"
}

func unknown(id, why string) error {
	return fmt.Errorf("%q is unknown, as %s; GET /v1/models lists the models, and [models.catalog] in the server's config adds one", id, why)
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return wire.Invalid("model: %v", err)
}

// Info describes a model that is allowed, or returns a wire.Invalid. It waits for nothing, so only Check asks an endpoint whether it has the model.
func (m *Models) Info(id string) (Info, error) {
	info, _, _, err := m.find(id)
	return info, invalid(err)
}

// Check returns a wire.Error unless a model is known, allowed and has a credential. It may
// run a command and ask an endpoint, for 10 s each, so it must not be called in a transaction.
func (m *Models) Check(ctx context.Context, id string) error {
	_, p, name, err := m.find(id)
	if err != nil {
		return invalid(err)
	}
	k, err := m.key(ctx, p)
	if _, declared := m.catalog[id]; declared || err != nil {
		return invalid(err)
	}
	if _, has := p.has(name); has {
		return nil
	}
	switch failure := m.list(ctx, p, k); {
	case failure == nil:
	case failure.Retryable():
		return wire.Unavailable("model: cannot ask which models there are: %v", failure)
	case failure.Fault == Authentication:
		m.values.Forget(k.stored, string(k.secret))
		return invalid(failure)
	default:
		return invalid(unknown(id, fmt.Sprintf("the list cannot be read (%v)", failure)))
	}
	if _, has := p.has(name); !has {
		return invalid(unknown(id, p.name+" does not list it"))
	}
	return nil
}

// Priced returns a wire.Invalid unless a model has a price. Call it wherever a budget or a cap applies.
func (m *Models) Priced(id string) error {
	info, err := m.Info(id)
	if err == nil && info.price == nil {
		return wire.Invalid("model: %q has no price, which a budget or a spending cap needs; give it one under [models.catalog] in the server's config", id)
	}
	return err
}

// List returns the models that can be used now, by ID.
func (m *Models) List(ctx context.Context) (all []Info) {
	for _, p := range m.providers {
		k, err := m.key(ctx, p)
		if err != nil || p.located() != nil {
			continue
		}
		ids := m.listedIDs(ctx, p, k)
		for id := range m.catalog {
			ids = append(ids, id)
		}
		for _, id := range ids {
			if info, from, _, err := m.find(id); err == nil && from == p {
				all = append(all, info)
			}
		}
	}
	slices.SortFunc(all, func(a, b Info) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(all, func(a, b Info) bool { return a.ID == b.ID })
}
