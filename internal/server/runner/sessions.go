package runner

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/vault"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostTitle = 500

// Draft is a new session that has passed the checks which take time.
type Draft struct {
	params wire.SessionParams
	agent  wire.SessionAgent
	roster []wire.SessionAgent
	inputs []Input
}

// Draft checks a new session's model, and reads the files of its first messages. So it is not for a transaction.
func (r *Runner) Draft(ctx context.Context, workspace string, params wire.SessionParams) (*Draft, error) {
	d := &Draft{params: params}
	err := r.DB.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		d.agent, err = agents.ForSession(tx, r.Models, r.Config.CanSearch(workspace), params.Agent)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := agents.CheckSessionFallbacks(ctx, r.Models, params.Agent); err != nil {
		return nil, err
	}
	if err := agents.CheckModels(ctx, r.Models, d.agent); err != nil {
		return nil, err
	}
	if r.Config.Workspace(workspace).SpendingCapUSD != nil {
		if err := r.Models.Priced(d.agent.Model.ID); err != nil {
			return nil, err
		}
	}
	if err := r.checkBudget(params.Budget, d.agent); err != nil {
		return nil, err
	}
	if err := r.draftRoster(ctx, workspace, d); err != nil {
		return nil, err
	}
	if d.inputs, err = r.ReadInputs(ctx, workspace, "initial_events", params.InitialEvents); err != nil {
		return nil, err
	}
	for _, in := range d.inputs {
		if in.event.Type != wire.UserMessage {
			return nil, wire.Invalid("%s.type: must be user.message", in.at)
		}
	}
	return d, nil
}

func (r *Runner) checkBudget(budget *wire.Budget, agent wire.SessionAgent) error {
	if budget == nil {
		return nil
	} else if err := r.Models.Priced(agent.Model.ID); err != nil {
		return wire.Invalid("budget: model_not_budgetable: %v", err)
	}
	return budget.Check()
}

// Create stores a session, which starts to run if it has a message.
func (r *Runner) Create(tx *store.Tx, d *Draft) (wire.Session, error) {
	now, params, agent := wire.Now(), d.params, d.agent
	s := &session{r: r, tx: tx, Session: &store.Session{AgentID: agent.ID, AgentVersion: agent.Version, SessionCore: wire.SessionCore{
		ID: wire.NewID("sesn"), Status: wire.Idle, EnvironmentID: params.EnvironmentID,
		VaultIDs: append([]string{}, params.VaultIDs...), Budget: params.Budget, CreatedAt: now, UpdatedAt: now,
	}}}
	s.setLabels(params.Title, params.Metadata)
	s.checkRoom()
	s.checkInputs(agent.Runtime, d.inputs)
	s.checkEnvironment()
	s.checkAsking(params.Metadata)
	s.ok(vault.Check(tx, s.VaultIDs))
	s.ok(s.runtimeFits(agent))
	s.checkSelfHosted(params, &agent)
	if agent = s.pinAgent(agent, d.roster); s.err != nil {
		return wire.Session{}, s.err
	}
	s.ok(store.SessionAgents.Put(tx, &store.SessionAgent{SessionID: s.ID, Agent: agent}))
	if s.accept(d.inputs); !s.ok(s.save()) {
		return wire.Session{}, s.err
	}
	if _, err := r.Boxes.AddResources(tx, s.ID, params.Resources); err != nil {
		return wire.Session{}, err
	}
	return s.show(agent)
}

func (s *session) setLabels(title *string, patch wire.MetadataPatch) {
	if s.Title = title; title != nil {
		s.ok(wire.CheckLength("title", *title, 0, mostTitle))
	}
	var err error
	s.Metadata, err = s.Metadata.Patched(patch)
	s.ok(err)
}

func (s *session) checkRoom() {
	if n, err := s.tx.CountSessions(); s.ok(err) && n >= s.r.PerWorkspace {
		s.ok(wire.TooMany(time.Minute, "a workspace may have %d sessions, archived ones included; delete some", s.r.PerWorkspace))
	}
}

func (s *session) checkEnvironment() {
	if !s.ok(wire.CheckLength("environment_id", s.EnvironmentID, 1, 128)) {
		return
	}
	if environment, err := store.Environments.Get(s.tx, s.EnvironmentID); s.ok(err) && environment.ArchivedAt != nil {
		s.ok(wire.Invalid("environment_id: the environment is archived; use another"))
	} else if err == nil {
		s.SelfHosted = environment.Config.Type == wire.SelfHosted
	}
}

// Show returns a session as a client sees it.
func (r *Runner) Show(tx *store.Tx, row *store.Session) (wire.Session, error) {
	s, err := r.sessionOf(tx, row)
	if err != nil {
		return wire.Session{}, err
	}
	return s.show(s.agent())
}

func (s *session) show(agent wire.SessionAgent) (wire.Session, error) {
	shown := wire.Session{SessionCore: s.SessionCore, Type: "session", Agent: agent, Usage: s.usage(), OutcomeEvaluations: []wire.Tagged{}}
	until := later(wire.Now(), s.UpdatedAt)
	switch s.Status {
	case wire.Running:
		shown.Usage.ActiveSeconds += until.Sub(s.UpdatedAt).Seconds()
	case wire.Terminated:
		until = s.UpdatedAt
	}
	shown.Stats = wire.SessionStats{ActiveSeconds: shown.Usage.ActiveSeconds, DurationSeconds: until.Sub(s.CreatedAt).Seconds()}
	var err error
	shown.Resources, err = box.Resources(s.tx, s.ID)
	s.ok(err)
	return shown, s.err
}

// Update changes a session, and tells its stream what has changed.
func (r *Runner) Update(tx *store.Tx, id string, params wire.SessionUpdate) (wire.Session, error) {
	if params.VaultIDs != nil {
		return wire.Session{}, wire.Unsupported("vault_ids", "a session keeps the vaults that it was created with")
	}
	s, err := r.openLive(tx, id)
	if err != nil {
		return wire.Session{}, err
	}
	before, agent, e := s.SessionCore, s.agent(), wire.Event{Type: wire.SessionUpdated}
	if params.Title.Given {
		s.Title = params.Title.Value
	}
	if params.Metadata.Null {
		s.Metadata = nil
	}
	s.setLabels(s.Title, params.Metadata.Value)
	s.checkAsking(params.Metadata.Value)
	if orEmpty(s.Title) != orEmpty(before.Title) {
		e.Title = new(orEmpty(s.Title))
	}
	relabelled := !maps.Equal(s.Metadata, before.Metadata)
	if relabelled {
		e.Metadata = s.Metadata
	}
	if params.Agent != nil {
		agent, e.Agent = s.updateAgent(agent, params.Agent)
	}
	if params.Budget.Given {
		e.Budget = s.updateBudget(params.Budget.Value, agent)
	}
	if relabelled || e.Title != nil || e.Agent != nil || e.Budget != nil {
		s.emit(e)
	}
	if e.Budget != nil && s.Stop == wire.BudgetReached {
		if s.Owed, s.Stop = true, ""; !s.busy() {
			s.rouse()
		}
	}
	if e.Budget != nil {
		s.resumeBroke()
	}
	s.ok(s.save())
	return s.show(agent)
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// updateAgent returns the agent twice if it has changed.
func (s *session) updateAgent(agent wire.SessionAgent, given json.RawMessage) (wire.SessionAgent, *wire.SessionAgent) {
	if s.busy() {
		s.ok(wire.Conflict("agent: cannot change while the session is running; wait until it is idle, or send a user.interrupt"))
	}
	before := string(s.encode(agent))
	updated, err := agents.UpdateInSession(agent, s.r.Config.CanSearch(s.tx.Workspace), given)
	if s.ok(err) {
		s.fitAgent(&updated)
		s.ok(s.runtimeFits(updated))
	}
	if s.err != nil || string(s.encode(updated)) == before {
		return agent, nil
	}
	s.ok(store.SessionAgents.Put(s.tx, &store.SessionAgent{SessionID: s.ID, Agent: updated}))
	return updated, &updated
}

// updateBudget returns the budget's JSON if it has changed.
func (s *session) updateBudget(budget *wire.Budget, agent wire.SessionAgent) json.RawMessage {
	switch {
	case !s.ok(s.r.checkBudget(budget, agent)), budget == nil && s.Budget == nil:
	case s.Budget == nil:
		s.ok(wire.Invalid("budget: budget_create_only: a session without a budget cannot be given one"))
	case s.spent(budget):
		s.ok(wire.Invalid("budget: budget_not_raised: it must be more than the session has cost so far; raise it, or remove it with null"))
	case budget == nil || *budget != *s.Budget:
		s.Budget = budget
		return s.encode(budget)
	}
	return nil
}

// Archive ends a session for good, and keeps its history and its outputs.
func (r *Runner) Archive(tx *store.Tx, id string) (wire.Session, error) {
	s, err := r.openSession(tx, id)
	if err != nil {
		return wire.Session{}, err
	} else if s.busy() {
		return wire.Session{}, wire.Conflict("the session is running; wait until it is idle, or send a user.interrupt")
	}
	if s.ArchivedAt == nil {
		s.leaveTurn(stoppedWithHarness)
		s.closeCalls("interrupted: the session was archived before this call had a result.", func(*call) bool { return true })
		s.admit()
		s.archiveThreads()
		s.setStatus(wire.Terminated, wire.StatusTerminated)
		s.ArchivedAt = new(s.UpdatedAt)
		s.atHolder(func() { r.kits.drop(s.ref()) })
		s.ok(s.save())
	}
	return s.show(s.agent())
}

// Delete removes a session from the store, and stops what it runs. Purge must follow the commit.
func (r *Runner) Delete(tx *store.Tx, id string) error {
	if err := r.deleteThreads(tx, id); err != nil {
		return err
	}
	if err := deletedOrder.Post(r.Errands, tx, id, struct{}{}); err != nil {
		return err
	}
	if err := tx.DeleteSession(id); err != nil {
		return err
	}
	if err := r.forgetHold(tx, id); err != nil {
		return err
	}
	ref := store.Ref{Workspace: tx.Workspace, ID: id}
	tx.AfterCommit(func() {
		r.feeds.announceDeleted(ref)
		if d := r.driver(ref); d != nil {
			d.cancel()
		}
	})
	return r.Boxes.Forget(tx, id)
}

// Purge waits for a deleted session's processes to end, and removes its files.
func (r *Runner) Purge(ref store.Ref) {
	if d := r.driver(ref); d != nil {
		d.cancel() // if another replica has deleted it
		<-d.done
	}
	r.kits.drop(ref)()
	r.endResaving(ref)
	if err := r.Boxes.Remove(ref.Workspace, ref.ID); err != nil {
		r.Log.Error("a deleted session's files cannot be removed", "workspace", ref.Workspace, "session", ref.ID, "error", err)
	}
}
