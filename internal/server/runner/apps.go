package runner

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// An MCP App's page is read when its tool has answered, and stored with that answer. So showing it
// takes no connection and no sandbox, and works for a read-only key and in an archived session.

const (
	mostAppResult = 4 << 20
	// mostAppBytes bounds the pages, results and records of one session's apps.
	mostAppBytes = 64 << 20
)

var (
	errAppsOff  = wire.Conflict("this server's operator has turned MCP Apps off, with console.apps")
	errAppsFull = wire.Conflict("the session's apps have stored the %d MiB that they may; create another session", mostAppBytes>>20)
)

func (r *Runner) showsApps(spec box.Spec) bool { return r.ShowsApps && !spec.SelfHosted }

// newApp is one that has yet to be stored. It has no page if its mark has an error.
type newApp struct {
	mark wire.AppMark
	app  store.App
	page *wire.AppResource
}

// appOf returns nil if the call has no app.
func (b *builtin) appOf(ctx context.Context, client *mcpclient.Client, e wire.Event, answer mcpclient.Answer) *newApp {
	if !b.d.r.showsApps(b.spec) || !answer.Given() {
		return nil
	}
	tool, _ := client.Find(ctx, e.MCPServerName, e.Name) // the result stands without an app
	if tool == nil || tool.ResourceURI == "" {
		return nil
	}
	n := &newApp{mark: wire.AppMark{ResourceURI: tool.ResourceURI}}
	result, err := answer.Whole()
	if err == nil && len(result) > mostAppResult {
		err = fmt.Errorf("the tool's result has more than %d MiB", mostAppResult>>20)
	} else if err == nil {
		n.page, err = client.Page(ctx, tool)
	}
	if err != nil {
		n.mark.Error = err.Error()
		return n
	}
	n.app = store.App{Server: serverDigest(b.agent, e.MCPServerName), Page: digest(n.page), App: wire.App{
		ID: e.ID, Type: "mcp_app", MCPServerName: e.MCPServerName, ResourceURI: tool.ResourceURI,
		Tool: tool.Definition, Input: e.Input, Result: result, CreatedAt: wire.Now(),
	}}
	b.d.kit.shared.remotes.keep(b.d.ref.ID)
	return n
}

func digest(value any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(value) // it holds only strings
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// serverDigest is "" if the agent has no such server.
func serverDigest(agent wire.SessionAgent, name string) string {
	if i := slices.IndexFunc(agent.MCPServers, func(s wire.MCPServer) bool { return s.Name == name }); i >= 0 {
		return digest(agent.MCPServers[i])
	}
	return ""
}

// keepApp stores an app, if there is one, and returns what its call's result says of it.
func (s *session) keepApp(n *newApp) *wire.AppMark {
	if n == nil {
		return nil
	}
	mark, app := n.mark, n.app
	if n.page == nil {
		return &mark
	}
	if app.SessionID = s.ID; s.Parent != "" {
		app.SessionID, app.ThreadID = s.Parent, s.ID
	}
	app.Page = app.SessionID + "/" + app.Page
	use, err := appUse(s.tx, app.SessionID)
	if !s.ok(err) {
		return nil
	}
	use.Bytes += len(s.encode(&app))
	_, err = store.AppPages.Get(s.tx, app.Page)
	unseen := wire.IsNotFound(err)
	if unseen {
		use.Bytes += len(n.page.Text)
	} else if !s.ok(err) {
		return nil
	}
	if use.Bytes > mostAppBytes {
		mark.Error = errAppsFull.Message
		return &mark
	}
	if unseen {
		s.ok(store.AppPages.Put(s.tx, &store.AppPage{AppResource: *n.page, ID: app.Page, SessionID: app.SessionID}))
	}
	s.ok(store.Apps.Put(s.tx, &app))
	s.ok(store.AppUses.Put(s.tx, use))
	return &mark
}

func appUse(tx *store.Tx, session string) (*store.AppUse, error) {
	use, err := store.AppUses.Get(tx, session)
	if wire.IsNotFound(err) {
		return &store.AppUse{SessionID: session}, nil
	}
	return use, err
}

// App returns one of a session's apps.
func App(tx *store.Tx, session, id string) (*store.App, error) {
	if _, err := tx.Session(session); err != nil {
		return nil, err
	}
	app, err := store.Apps.Get(tx, id)
	if err == nil && app.SessionID != session {
		return nil, wire.NotFound(store.Apps.Name, id)
	}
	return app, err
}

// AppResource returns the one resource that an app may read.
func (r *Runner) AppResource(tx *store.Tx, app *store.App, uri string) (*wire.AppResource, error) {
	if !r.ShowsApps {
		return nil, errAppsOff
	} else if uri != app.ResourceURI {
		return nil, wire.Forbidden("uri: an app may read only its own resource, %q", app.ResourceURI)
	}
	page, err := store.AppPages.Get(tx, app.Page)
	if err != nil {
		return nil, err
	}
	return &page.AppResource, nil
}
