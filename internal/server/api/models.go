package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

type modelInfo struct {
	ID             string    `json:"id"`
	Type           string    `json:"type"`
	DisplayName    string    `json:"display_name"`
	Lifecycle      string    `json:"lifecycle"`
	MaxInputTokens int64     `json:"max_input_tokens"`
	MaxTokens      int64     `json:"max_tokens"`
	CreatedAt      time.Time `json:"created_at"`
	// These are not known, and are null.
	Capabilities *struct{}  `json:"capabilities"`
	Line         *string    `json:"line"`
	DeprecatedAt *time.Time `json:"deprecated_at"`
	RetiresAt    *time.Time `json:"retires_at"`
}

type modelPage struct {
	Data    []modelInfo `json:"data"`
	HasMore bool        `json:"has_more"`
	FirstID *string     `json:"first_id"`
	LastID  *string     `json:"last_id"`
}

type modelRoutes struct{ models *model.Models }

// Models serves the models that an agent can use now.
func Models(models *model.Models) []Route {
	m := modelRoutes{models}
	return []Route{
		{Method: "GET", Path: "/v1/models", Summary: "List models", Query: []string{"limit", "after_id", "before_id"}, Out: modelPage{}, Handle: m.list},
		{Method: "GET", Path: "/v1/models/{model_id}", Summary: "Get a model", Out: modelInfo{}, Handle: m.get},
	}
}

func showModel(info model.Info) modelInfo {
	return modelInfo{
		ID: info.ID, Type: "model", DisplayName: info.ID, Lifecycle: "active",
		MaxInputTokens: info.Context, MaxTokens: info.MostOutput, CreatedAt: time.Unix(0, 0).UTC(),
	}
}

func (m modelRoutes) get(r *Request) (any, error) {
	if err := m.models.Check(r.Context(), r.Path("model_id")); err != nil {
		if failure, _ := errors.AsType[*wire.Error](err); failure != nil && failure.Status == http.StatusBadRequest {
			return nil, &wire.Error{Status: http.StatusNotFound, Type: "not_found_error", Message: failure.Message}
		}
		return nil, err
	}
	info, err := m.models.Info(r.Path("model_id"))
	return showModel(info), err
}

func (m modelRoutes) list(r *Request) (any, error) {
	limit, badLimit := r.Number("limit", 20, 1, 1000)
	after, badAfter := r.One("after_id")
	before, badBefore := r.One("before_id")
	if err := cmp.Or(badLimit, badAfter, badBefore); err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(m.models.List(r.Context()), func(info model.Info) bool { return info.ID <= after || before != "" && info.ID >= before })
	page := modelPage{Data: []modelInfo{}, HasMore: len(all) > limit}
	if page.HasMore && before != "" {
		all = all[len(all)-limit:]
	}
	for _, info := range all[:min(limit, len(all))] {
		page.Data, page.LastID = append(page.Data, showModel(info)), &info.ID
		page.FirstID = cmp.Or(page.FirstID, page.LastID)
	}
	return page, nil
}
