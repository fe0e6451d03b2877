package api

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

type environmentParams struct {
	Name        *string            `json:"name"`
	Description wire.Field[string] `json:"description"`
	Config      *cloudParams       `json:"config"`
	Scope       string             `json:"scope"`
	Metadata    wire.MetadataPatch `json:"metadata"`
}

type cloudParams struct {
	Type       string          `json:"type"`
	Networking json.RawMessage `json:"networking"`
	Packages   wire.Packages   `json:"packages"`
}

type environmentRoutes struct{ boxes *box.Manager }

// Environments serves the environments.
func Environments(boxes *box.Manager) []Route {
	const all, one = "/v1/environments", "/v1/environments/{environment_id}"
	e, paged := environmentRoutes{boxes}, []string{"limit", "page", "include_archived"}
	return []Route{
		{Method: "POST", Path: all, Summary: "Create an environment", In: environmentParams{}, Out: wire.Environment{}, Handle: e.create},
		{Method: "GET", Path: all, Summary: "List environments", Query: paged, Out: wire.Page[wire.Environment]{}, Handle: listOf(store.Environments)},
		{Method: "GET", Path: one, Summary: "Get an environment", Out: wire.Environment{}, Handle: e.get},
		{Method: "POST", Path: one, Summary: "Update an environment", In: environmentParams{}, Out: wire.Environment{}, Handle: e.update},
		{Method: "POST", Path: one + "/archive", Summary: "Archive an environment", Out: wire.Environment{}, Handle: e.archive},
		{Method: "DELETE", Path: one, Summary: "Delete an environment", Out: wire.Deleted{}, Handle: e.delete},
	}
}

func (e environmentRoutes) create(r *Request) (any, error) {
	var p environmentParams
	if err := r.Decode(&p); err != nil {
		return nil, err
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		now, none := wire.Now(), []string{}
		kind := "cloud"
		if p.Config != nil && p.Config.Type == wire.SelfHosted {
			kind = wire.SelfHosted
		}
		return e.save(tx, p, &wire.Environment{
			ID: wire.NewID("env"), Type: "environment", Scope: "organization", CreatedAt: now, UpdatedAt: now,
			Config: wire.EnvironmentConfig{
				Type: kind, Networking: wire.Networking{Type: wire.Unrestricted},
				Packages: wire.Packages{Type: "packages", Apt: none, Cargo: none, Gem: none, Go: none, Npm: none, Pip: none},
			},
		})
	})
}

func (e environmentRoutes) update(r *Request) (any, error) {
	var p environmentParams
	if err := r.Decode(&p); err != nil {
		return nil, err
	}
	for key, value := range p.Metadata {
		if value != nil && *value == "" {
			p.Metadata[key] = nil
		}
	}
	return r.Write(func(tx *store.Tx) (any, error) {
		environment, err := store.Environments.Get(tx, r.Path("environment_id"))
		if err != nil {
			return nil, err
		} else if environment.ArchivedAt != nil {
			return nil, wire.Invalid("the environment is archived, and cannot be changed")
		}
		environment.UpdatedAt = wire.Now()
		return e.save(tx, p, environment)
	})
}

func (e environmentRoutes) save(tx *store.Tx, p environmentParams, environment *wire.Environment) (_ *wire.Environment, err error) {
	if p.Scope != "" && p.Scope != environment.Scope {
		return nil, wire.Unsupported("scope", "an environment is for its whole workspace, so use organization")
	}
	if p.Name != nil {
		environment.Name = *p.Name
	}
	if err := wire.CheckLength("name", environment.Name, 1, 256); err != nil {
		return nil, err
	}
	if p.Description.Null {
		environment.Description = nil
	} else if p.Description.Given {
		environment.Description = &p.Description.Value
	}
	if err := wire.CheckLength("description", p.Description.Value, 0, 2048); err != nil {
		return nil, err
	}
	if environment.Metadata, err = environment.Metadata.Patched(p.Metadata); err != nil {
		return nil, err
	}
	if p.Config != nil {
		if err := e.configure(tx.Workspace, *p.Config, &environment.Config); err != nil {
			return nil, err
		}
	}
	return environment, store.Environments.Put(tx, environment)
}

func (e environmentRoutes) configure(workspace string, p cloudParams, config *wire.EnvironmentConfig) error {
	const at = "config.networking"
	networking := &config.Networking
	switch k := p.Packages; {
	case p.Type != "cloud" && p.Type != wire.SelfHosted:
		return wire.Invalid("config.type: must be cloud or self_hosted")
	case p.Type != config.Type:
		return wire.Invalid("config.type: cannot change from %s; create another environment", config.Type)
	case p.Type == wire.SelfHosted && p.Networking != nil:
		return runner.NotSelfHosted(at, "each worker's own policy decides")
	case p.Type == wire.SelfHosted && !reflect.ValueOf(k).IsZero():
		return runner.NotSelfHosted("config.packages", "the server installs nothing on a worker")
	case len(slices.Concat(k.Apt, k.Cargo, k.Gem, k.Go, k.Npm, k.Pip)) > 0:
		return wire.Unsupported("config.packages", "set allow_package_managers, and have the agent install them")
	case k.Type != "" && k.Type != "packages":
		return wire.Invalid("config.packages.type: must be packages")
	case p.Networking == nil:
		return nil
	}
	kind, err := wire.Variant(p.Networking, at)
	switch {
	case err != nil:
	case kind == wire.Limited:
		err = wire.Decode(p.Networking, networking, at) // what is left out, or null, stays
	case kind == wire.Unrestricted:
		*networking, err = wire.Networking{Type: kind}, wire.Decode(p.Networking, new(wire.Tagged), at)
	default:
		err = wire.Invalid("%s.type: must be %s or %s", at, wire.Limited, wire.Unrestricted)
	}
	if err != nil {
		return err
	}
	return e.boxes.CheckNetwork(workspace, box.NetworkOf(*networking), at)
}

func (environmentRoutes) get(r *Request) (any, error) {
	return r.Read(func(tx *store.Tx) (any, error) { return store.Environments.Get(tx, r.Path("environment_id")) })
}

func (environmentRoutes) archive(r *Request) (any, error) {
	return r.Write(func(tx *store.Tx) (any, error) {
		environment, err := store.Environments.Get(tx, r.Path("environment_id"))
		if err != nil || environment.ArchivedAt != nil {
			return environment, err
		}
		environment.UpdatedAt = wire.Now()
		environment.ArchivedAt = &environment.UpdatedAt
		return environment, store.Environments.Put(tx, environment)
	})
}

func (environmentRoutes) delete(r *Request) (any, error) {
	id := r.Path("environment_id")
	return r.Write(func(tx *store.Tx) (any, error) {
		if err := runner.AbandonWork(tx, id); err != nil {
			return nil, err
		}
		return wire.Deleted{ID: id, Type: "environment_deleted"}, store.Environments.Delete(tx, id)
	})
}
