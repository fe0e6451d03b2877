package store

import (
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

// What follows belongs to a session, also where a thread has made it. Each type's JSON is a stored format.

// App is a tool's result that an MCP App shows.
type App struct {
	wire.App
	// Page is the ID of its AppPage.
	Page string `json:"page"`
	// Server is a digest of its server's entry in the agent, since the name may come to mean another.
	Server string `json:"server"`
}

// AppPage is kept once for all of a session's apps that have it.
type AppPage struct {
	wire.AppResource
	ID        string `json:"id"`
	SessionID string `json:"session_id"`
}

// AppCall is the record of one.
type AppCall struct {
	wire.AppCall
	SessionID string `json:"session_id"`
}

// AppUse counts what a session's apps have stored, and their calls since Minute began.
type AppUse struct {
	SessionID string    `json:"session_id"`
	Bytes     int       `json:"bytes"`
	Minute    time.Time `json:"minute,omitzero"`
	Calls     int       `json:"calls,omitempty"`
}

// The kinds that hold them.
var (
	Apps     = Kind[App]{"app", func(a *App) Index { return Index{ID: a.ID, Parent: a.SessionID, Created: a.CreatedAt} }}
	AppPages = Kind[AppPage]{"app page", func(p *AppPage) Index { return Index{ID: p.ID, Parent: p.SessionID, Created: wire.Now()} }}
	AppCalls = Kind[AppCall]{"app call", func(c *AppCall) Index { return Index{ID: c.ID, Parent: c.SessionID, Created: c.CreatedAt} }}
	AppUses  = Kind[AppUse]{"app use", func(u *AppUse) Index { return Index{ID: u.SessionID, Parent: u.SessionID, Created: wire.Now()} }}
)

func (t *Tx) deleteApps(session string) error {
	for _, deleteAll := range []func(*Tx, string) error{Apps.DeleteAll, AppPages.DeleteAll, AppCalls.DeleteAll, AppUses.DeleteAll} {
		if err := deleteAll(t, session); err != nil {
			return err
		}
	}
	return nil
}
