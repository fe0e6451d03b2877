package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// daysShown covers the longest month.
const daysShown = 31

type workspaceRoutes struct {
	config *config.Config
	boxes  *box.Manager
}

// Workspaces returns the routes that tell an admin of its own workspace, and an operator of all.
func Workspaces(config *config.Config, boxes *box.Manager) []Route {
	const all, get = "/v1/paddock/workspaces", http.MethodGet
	w := workspaceRoutes{config, boxes}
	return []Route{
		{
			Method: get, Path: "/v1/paddock/workspace", Summary: "Describe the caller's workspace", Role: Admin, Out: wire.Workspace{},
			Handle: func(r *Request) (any, error) { return w.read(r, r.Workspace) },
		},
		{Method: get, Path: all, Summary: "List the workspaces", Role: Operator, Query: []string{"limit", "page"}, Out: wire.Page[wire.Workspace]{}, Handle: w.list},
		{
			Method: get, Path: all + "/{name}", Summary: "Describe a workspace", Role: Operator, Out: wire.Workspace{},
			Handle: func(r *Request) (any, error) { return w.read(r, r.Path("name")) },
		},
		{Method: http.MethodPost, Path: all, Summary: "Create a workspace", Role: Operator, In: wire.WorkspaceParams{}, Out: wire.NewWorkspace{}, Handle: w.create},
	}
}

func (w workspaceRoutes) read(r *Request, name string) (described wire.Workspace, err error) {
	err = r.db.Read(r.Context(), name, func(tx *store.Tx) (err error) {
		described, err = w.describe(tx, r.Role)
		return err
	})
	return described, err
}

func (w workspaceRoutes) list(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 20}, 100)
	if err != nil {
		return nil, err
	}
	var names []string
	var next int64
	err = r.db.Read(r.Context(), "", func(tx *store.Tx) (err error) {
		names, next, err = tx.WorkspaceNames(q)
		return err
	})
	all := make([]wire.Workspace, len(names))
	for i := 0; err == nil && i < len(names); i++ {
		all[i], err = w.read(r, names[i])
	}
	return PageOf(all, next), err
}

func (w workspaceRoutes) create(r *Request) (any, error) {
	var params wire.WorkspaceParams
	if err := r.Decode(&params); err != nil {
		return nil, err
	}
	var made wire.NewWorkspace
	// What f returns may be stored for a repeat, so it does not hold the key.
	result, err := r.Write(func(own *store.Tx) (any, error) {
		tx, err := own.NewWorkspace(params.Name)
		if err != nil {
			return nil, err
		}
		key, err := keys.Create(tx, wire.APIKeyParams{Name: "first", Role: wire.RoleAdmin})
		if err != nil {
			return nil, err
		}
		made.FirstKey = *key
		made.Workspace, err = w.describe(tx, r.Role)
		return params, err
	})
	if _, repeated := result.(json.RawMessage); repeated && err == nil {
		return nil, wire.Conflict("Idempotency-Key: it has made the workspace %s, whose key is shown only once; paddockd keys create makes another", params.Name)
	}
	return made, err
}

func (w workspaceRoutes) describe(tx *store.Tx, reader Role) (described wire.Workspace, err error) {
	own := w.config.Workspace(tx.Workspace)
	described = wire.Workspace{
		Type: "workspace", Name: tx.Workspace, Ceiling: w.boxes.Ceiling(tx.Workspace, reader >= Operator),
		Limits: wire.WorkspaceLimits{
			Sessions: w.config.Sessions.PerWorkspace, Concurrency: own.Concurrency, StorageBytes: own.StorageMiB << 20, SpendingCapUSD: own.SpendingCapUSD,
		},
	}
	if described.CreatedAt, err = tx.WorkspaceCreated(); err != nil {
		return described, err
	}
	described.Usage, err = usageOf(tx, wire.Now())
	return described, err
}

func usageOf(tx *store.Tx, now time.Time) (used wire.WorkspaceUsage, err error) {
	if used.Sessions, err = tx.CountSessions(); err != nil {
		return used, err
	}
	if used.BusySessions, err = tx.CountBusySessions(); err != nil {
		return used, err
	}
	if used.StorageBytes, err = blob.Used(tx); err != nil {
		return used, err
	}
	costs, err := tx.SpentByDay(now.AddDate(0, 0, 1-daysShown))
	dollars := func(cost int64) float64 { return float64(cost) / (100 * float64(model.Cent)) }
	var month int64
	for ago := daysShown - 1; ago >= 0; ago-- {
		day := now.AddDate(0, 0, -ago).Format(time.DateOnly)
		used.Days = append(used.Days, wire.DaySpending{Day: day, USD: dollars(costs[day])})
		if ago < now.Day() {
			month += costs[day]
		}
	}
	used.MonthUSD = dollars(month)
	return used, err
}
