package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// These two count the calls of all of a session's apps.
	mostAppCallsAMinute = 120
	mostVisits          = 8
	// appAskLife is how long a call may wait for an answer.
	appAskLife = time.Hour
	// appCallBytes is what a record counts for, beside its input.
	appCallBytes = 1024
)

// Visit is a request's use of a session's MCP connection on behalf of an app. It goes on
// beside the session's turns, and keeps the connection from being closed as idle.
type Visit struct {
	r     *Runner
	ctx   context.Context
	leave func()
	kit   *kit
	app   *store.App
	appStanding
	client *mcpclient.Client
}

// appStanding is what an app's calls go by.
type appStanding struct {
	// owner is the session or the thread that has called the app's tool.
	owner store.Ref
	agent wire.SessionAgent
	spec  box.Spec
	busy  bool
}

// Visit connects to nothing yet. It takes a session that no replica holds. Leave must follow.
func (r *Runner) Visit(ctx context.Context, session store.Ref, app string) (*Visit, error) {
	r.mu.Lock()
	stopping := r.stopping.Err() != nil
	if !stopping {
		r.working.Add(1)
	}
	r.mu.Unlock()
	if stopping {
		return nil, wire.Unavailable("the server is stopping; try again in a moment")
	}
	release, elsewhere, err := r.Hold(ctx, session)
	if release == nil {
		if r.working.Done(); elsewhere != "" {
			return nil, ErrHeldElsewhere
		}
		return nil, err
	}
	defer release() // the kit has a use of its own
	// The kit comes before the store, so that an archive or a deletion is either seen, or finds the visit and ends it.
	k := r.kits.visit(session)
	if k == nil {
		r.working.Done()
		return nil, wire.TooMany(time.Second, "a session's apps may have %d calls under way; wait for one", mostVisits)
	}
	v := &Visit{r: r, kit: k}
	var cancel context.CancelFunc
	v.ctx, cancel = context.WithCancel(mcpclient.ForApp(k.holders.ctx))
	forget := context.AfterFunc(ctx, cancel)
	v.leave = func() { forget(); cancel(); r.kits.endVisit(k); r.working.Done() }
	err = r.DB.Read(ctx, session.Workspace, func(tx *store.Tx) (err error) {
		if v.app, err = App(tx, session.ID, app); err == nil {
			v.appStanding, err = v.standing(tx)
		}
		return err
	})
	if err != nil {
		v.Leave()
		return nil, err
	}
	return v, nil
}

// Leave ends the visit.
func (v *Visit) Leave() { v.leave() }

func (v *Visit) standing(tx *store.Tx) (appStanding, error) {
	if !v.r.ShowsApps {
		return appStanding{}, errAppsOff
	}
	s, err := v.r.openLive(tx, v.app.SessionID)
	if err != nil {
		return appStanding{}, err
	}
	if v.app.ThreadID != "" {
		if s = s.relative(v.app.ThreadID); s.ArchivedAt != nil {
			return appStanding{}, wire.Conflict("the app's thread is archived, so the app can call no more tools")
		}
	}
	agent := s.agent()
	spec, err := s.sandboxSpec(agent)
	if s.err != nil {
		return appStanding{}, s.err
	} else if err != nil {
		return appStanding{}, wire.Conflict("%v", err)
	}
	return appStanding{s.ref(), agent, spec, s.busy()}, nil
}

// barred says why the agent's settings allow no call of a tool, or "".
func (v *Visit) barred(agent wire.SessionAgent, tool string) string {
	switch server := v.app.MCPServerName; {
	case serverDigest(agent, server) != v.app.Server:
		return fmt.Sprintf("the session's MCP server %q has been changed or removed since this app was made", server)
	case !agent.MCPRule(server, tool).Enabled:
		return fmt.Sprintf("the tool %q is not enabled for the session's agent", tool)
	}
	return ""
}

// Vet says why the app may not call a tool, or "". It may connect, so it is not for a transaction.
func (v *Visit) Vet(name string) (refusal string, err error) {
	if refusal = v.barred(v.agent, name); refusal != "" {
		return refusal, nil
	}
	// Like a thread's, this kit leaves a turn's sandbox as it is.
	borrowed := &kit{r: v.r, ref: v.owner, shared: v.kit.shared, borrowed: true}
	v.client = borrowed.remotes(v.agent, v.spec, v.busy)
	if v.agent.IsStdio(v.app.MCPServerName) {
		borrowed.readyStdio(v.ctx, v.client, v.spec)
	}
	v.kit.shared.remotes.keep(v.owner.ID)
	switch tool, err := v.client.Find(v.ctx, v.app.MCPServerName, name); {
	case err != nil:
		return "", wire.Unavailable("%v", err)
	case tool == nil:
		return fmt.Sprintf("the MCP server %q has no tool %q, and an app may call no other server", v.app.MCPServerName, name), nil
	case !tool.ForApps:
		return fmt.Sprintf("the tool %q is not for apps, by its server's word", name), nil
	}
	return "", nil
}

// Record stores a new call with what Vet has said of it. If it has started, Run must follow the commit.
func (v *Visit) Record(tx *store.Tx, keyID string, params wire.AppCallParams, refusal string) (wire.AppCall, error) {
	now := wire.Now()
	use, err := appUse(tx, v.app.SessionID)
	if err != nil {
		return wire.AppCall{}, err
	}
	if now.Sub(use.Minute).Abs() >= time.Minute {
		use.Minute, use.Calls = now, 0
	}
	use.Calls++
	if use.Bytes += appCallBytes + len(params.Input); use.Bytes > mostAppBytes {
		return wire.AppCall{}, errAppsFull
	} else if use.Calls > mostAppCallsAMinute {
		return wire.AppCall{}, wire.TooMany(time.Minute-now.Sub(use.Minute), "a session's apps may make %d calls a minute; wait", mostAppCallsAMinute)
	} else if err := store.AppUses.Put(tx, use); err != nil {
		return wire.AppCall{}, err
	}
	return v.decide(tx, refusal, wire.AppCall{
		ID: wire.NewID("acall"), Type: "mcp_app_call", AppID: v.app.ID, MCPServerName: v.app.MCPServerName,
		Name: params.Name, Input: params.Input, KeyID: keyID, CreatedAt: now,
	})
}

// Call returns the record of one of the app's calls.
func (v *Visit) Call(tx *store.Tx, id string) (wire.AppCall, error) {
	call, err := store.AppCalls.Get(tx, id)
	if err != nil {
		return wire.AppCall{}, err
	} else if call.AppID != v.app.ID {
		return wire.AppCall{}, wire.NotFound(store.AppCalls.Name, id)
	}
	return call.AppCall, nil
}

// Answer allows or denies a call that is asking. An allowed one is as for Record.
func (v *Visit) Answer(tx *store.Tx, keyID, id string, allow bool, refusal string) (wire.AppCall, error) {
	call, err := v.Call(tx, id)
	switch call.AnsweredBy = keyID; {
	case err != nil:
		return call, err
	case call.Status != wire.AppCallAsking:
		return call, wire.Conflict("the call does not wait for an answer: its status is %s", call.Status)
	case !allow:
		call.Status = wire.AppCallDenied
		return call, v.put(tx, call)
	case time.Since(call.CreatedAt) > appAskLife:
		refusal = "the call has waited for more than an hour; have the app make it again"
	}
	return v.decide(tx, refusal, call)
}

// decide reads the rules again, since they may have changed while Vet connected.
func (v *Visit) decide(tx *store.Tx, refusal string, call wire.AppCall) (wire.AppCall, error) {
	now, err := v.standing(tx)
	if err != nil {
		return call, err
	}
	if call.Reason = refusal; refusal == "" {
		call.Reason = v.barred(now.agent, call.Name)
	}
	switch {
	case call.Reason != "":
		call.Status = wire.AppCallRefused
	case call.AnsweredBy == "" && now.agent.MCPRule(call.MCPServerName, call.Name).Asks():
		call.Status = wire.AppCallAsking
	default:
		call.Status = wire.AppCallStarted
		if err := v.markUnsaved(tx, now.agent); err != nil {
			return call, err
		}
	}
	return call, v.put(tx, call)
}

func (v *Visit) put(tx *store.Tx, call wire.AppCall) error {
	if err := v.kit.shared.fence.Check(tx); err != nil {
		return err
	}
	tx.AfterCommit(func() {
		v.r.Log.Info("app call", "workspace", tx.Workspace, "session", v.app.SessionID, "call", call.ID,
			"server", call.MCPServerName, "tool", call.Name, "status", call.Status, "key", call.KeyID)
	})
	return store.AppCalls.Put(tx, &store.AppCall{AppCall: call, SessionID: v.app.SessionID})
}

// Run makes a call that has started, and stores how it has ended.
func (v *Visit) Run(call wire.AppCall) (wire.AppCall, error) {
	if err := v.kit.shared.fence.Err(); err != nil {
		return call, err
	}
	answer, _ := v.client.Call(v.ctx, call.MCPServerName, call.Name, call.Input) // a failure is in its text too
	if call.Status = wire.AppCallDone; !answer.Given() {
		call.Status, call.Reason = wire.AppCallFailed, answer.Content[0].Text
	}
	err := v.r.DB.Write(context.Background(), v.owner.Workspace, func(tx *store.Tx) error {
		if _, err := tx.Session(v.app.SessionID); err != nil {
			return err
		}
		return v.put(tx, call)
	})
	if err == nil && answer.Given() {
		call.Result, err = answer.Whole()
	}
	return call, err
}
