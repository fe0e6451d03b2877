package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/agents"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/vault"
	"github.com/paddock/paddock/internal/server/wire"
)

// haltPatience is how long a harness may take to end its turn, before it is killed.
const haltPatience = 10 * time.Second

// outside is the harness that is a program in the session's sandbox. Its steps tell the program
// what the store says it should hear, and the outsider stores what the program does.
type outside struct {
	d         *driver
	agent     wire.SessionAgent
	abilities bridge.Abilities
	spec      box.Spec
	// checked is set once the sandbox is up to date, and the outsider is known to fit it and the agent.
	checked bool
	// late is set when the turn takes no more steering.
	late bool
}

// newHarness returns nil, and ends the turn, if the session cannot run.
func newHarness(d *driver, s *session) harness {
	h := &outside{d: d, agent: s.acting()}
	if !h.agent.Runtime.Outside() {
		return newBuiltin(d, s)
	}
	h.abilities, _ = bridge.Features(h.agent.Runtime.Type)
	var err error
	if h.spec, err = s.sandboxSpec(h.agent); err != nil || s.err != nil {
		if s.leaveTurn(stoppedWithHarness) != nil {
			s.tx.AfterCommit(d.kit.outsider.dismiss)
		}
		s.fail(unknownError, errors.Join(err, s.err).Error())
		return nil
	}
	return h
}

// runtimeFits says why an agent's runtime cannot run this session.
func (s *session) runtimeFits(agent wire.SessionAgent) error {
	if !agent.Runtime.Outside() {
		return nil
	}
	for i, server := range agent.MCPServers {
		if server.URL == "" {
			continue
		} else if held, err := vault.HoldsToken(s.tx, s.VaultIDs, server.URL); s.ok(err) && held {
			return wire.Invalid("agent.mcp_servers[%d]: the runtime %s connects from the sandbox, where a vault's token for that server cannot go; "+
				"use the built-in runtime, or leave out the vault", i, agent.Runtime.Type)
		}
	}
	return cmp.Or(s.r.Config.Runtimes.Allows(agent.Runtime, "agent.runtime"), agents.CheckRuntime(agent, s.r.Models))
}

func (h *outside) next(s *session) *step {
	o, t := h.d.kit.outsider, s.Outside.Turn
	if t != nil && !h.checked {
		return h.check(t.conversation, true)
	} else if t != nil {
		return h.follow(s, o, t)
	}
	if c := s.dueCall(); c != nil {
		s.Outside.Grants = append(s.Outside.Grants, s.grantFor(s.event(c.Seq)))
		s.answer(c, failed(allowedTooLate))
		return nil
	}
	s.admit()
	if err := s.runtimeFits(h.agent); err != nil {
		s.harnessFailed(err.Error(), false)
		return nil
	} else if !s.maySpend(h.agent.Model.ID) {
		return nil
	}
	if c := s.Outside.Conversation; !h.checked || !o.is(c.Process) {
		return h.check(c, false)
	}
	return h.prompt(s, o)
}

// check brings the sandbox up to date, and ends a harness that no longer fits. Between turns it starts another.
func (h *outside) check(c conversation, inTurn bool) *step {
	return &step{run: func(ctx context.Context) record {
		k := h.d.kit
		if k.outsider != nil && !reflect.DeepEqual(k.outsider.spec, h.spec) {
			k.dismissOutsider()
		}
		options, err := h.prepare(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if o := k.outsider; o != nil && (err != nil || !o.is(c.Process) || !o.fits(h.agent, options, inTurn)) {
			k.dismissOutsider()
		}
		if err == nil && k.outsider == nil && !inTurn {
			if c, err = h.open(ctx, c, options); ctx.Err() != nil {
				return nil
			}
		}
		h.checked = err == nil
		return func(s *session) {
			switch {
			case s.Outside.Turn != nil && k.outsider == nil:
				s.loseTurn(stoppedWithHarness, "", false)
			case inTurn:
			case err == nil:
				s.Outside.Conversation = c
			case s.Owed:
				s.harnessFailed(err.Error(), false)
			}
		}
	}}
}

// prepare returns all options but those of one start. Its error is for the client.
func (h *outside) prepare(ctx context.Context) (options bridge.Options, err error) {
	k, r := h.d.kit, h.d.r
	k.start(h.spec)
	if k.await(ctx); k.err == nil {
		k.err = k.sync(ctx)
	}
	if k.err != nil {
		k.told = true
		return options, k.err
	}
	instructions, err := r.Boxes.Instructions(ctx, h.spec)
	if err != nil {
		r.Log.Error("a harness's instructions cannot be read", "session", h.d.ref.ID, "error", err)
		return options, errors.New("the server cannot prepare the harness; its log has the cause")
	}
	if options, err = agents.HarnessOptions(h.agent, r.Models); err != nil {
		return options, err
	}
	options.System = strings.TrimSpace(options.System + "\n\n" + instructions)
	options.Command = r.Config.Runtimes.Command(h.agent.Runtime)
	options.Dir, options.State = r.Boxes.HarnessDirs()
	options.State += "/" + h.agent.Runtime.Type
	return options, nil
}

// open starts the harness with its own conversation if it can, and otherwise with none.
func (h *outside) open(ctx context.Context, c conversation, options bridge.Options) (_ conversation, err error) {
	stall := time.Duration(h.d.r.Config.Runtimes.Stall)
	ctx, cancel := context.WithTimeout(ctx, stall)
	defer cancel()
	name := fmt.Sprintf("%s %q", h.agent.Runtime.Type, h.agent.Runtime.Command)
	if c.Runtime != name || c.ID == "" {
		c = conversation{Runtime: name}
	}
	o, err := h.startOutsider(ctx, options, c.ID)
	// What it has kept is in the sandbox, where anything may have spoilt it.
	if err != nil && c.ID != "" && ctx.Err() == nil {
		c = conversation{Runtime: name}
		o, err = h.startOutsider(ctx, options, "")
	}
	switch {
	case err == nil:
		h.d.kit.outsider, c.Process = o, o.id
		return c, nil
	case errors.Is(err, exec.ErrNotFound):
		return c, fmt.Errorf("the runtime %s needs the program %.200q, which is not in the session's sandbox; for paddockd run, put it on your PATH; "+
			"a server's operator can install it under /usr or in the image, or show it with files.read in the workspace's policy and put it on PATH", h.agent.Runtime.Type, options.Command[0])
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return c, fmt.Errorf("the runtime %s has not started within %s", h.agent.Runtime.Type, stall)
	}
	return c, fmt.Errorf("the runtime %s cannot start: %w", h.agent.Runtime.Type, err)
}

// prompt begins a turn with all that the harness has yet to hear.
func (h *outside) prompt(s *session, o *outsider) *step {
	c, last := s.Outside.Conversation, s.Messages
	s.Outside.Conversation, h.late = conversation{}, false
	s.Outside.Turn = &harnessTurn{conversation: conversation{Process: o.id, Runtime: c.Runtime}}
	return &step{run: func(context.Context) record {
		// The prompt is given even if the turn has been interrupted since, so that the harness has what the user has said.
		ctx, cancel := context.WithTimeout(h.d.ctx, time.Duration(h.d.r.Config.Runtimes.Stall))
		defer cancel()
		entries, err := h.d.unknownTo(ctx, c, last)
		if err == nil {
			err = o.prompt(ctx, promptOf(entries, o.room(), h.abilities.Images))
		}
		o.unless(err)
		return nil
	}}
}

// unless ends a harness that cannot be told something.
func (o *outsider) unless(err error) {
	if err != nil {
		o.end(fmt.Sprintf("the harness cannot be reached: %v", err), true)
	}
}

// follow passes on the client's answers and messages, and otherwise waits until there is something to do.
func (h *outside) follow(s *session, o *outsider, t *harnessTurn) *step {
	for c := s.dueCall(); c != nil; c = s.dueCall() {
		s.letRun(c)
	}
	if answers := t.Answers; answers != nil {
		t.Answers = nil
		return &step{run: func(context.Context) record {
			var err error
			for _, a := range answers {
				err = cmp.Or(err, o.conn.Answer(h.d.ctx, a.Call, bridge.Decision{Allow: a.Allow, Message: a.Message}))
			}
			o.unless(err)
			return nil
		}}
	}
	if h.abilities.Steer && !h.late && len(s.Calls) == 0 {
		if s.admit(); len(t.Unsent) > 0 {
			return h.steer(s, o, t)
		}
	}
	return &step{lasting: true, run: func(ctx context.Context) record {
		o.release()
		select {
		case <-h.d.stirred:
		case <-o.done:
		case <-ctx.Done():
		case <-h.d.r.stopping.Done():
			o.awaitCalls(ctx)
		}
		return nil
	}}
}

// letRun takes a call from among those that wait for the client.
func (s *session) letRun(c *call) {
	t := s.Outside.Turn
	s.Calls = slices.DeleteFunc(s.Calls, func(other *call) bool { return other == c })
	c.State, s.Uncollected = started, true
	t.Running, t.Answers = append(t.Running, c), append(t.Answers, verdict{Call: c.Harness, Allow: true})
}

func (h *outside) steer(s *session, o *outsider, t *harnessTurn) *step {
	unsent, last := t.Unsent, s.Messages
	t.Unsent, t.Steered, t.Unheard = nil, true, true
	return &step{run: func(context.Context) record {
		ctx, cancel := context.WithTimeout(h.d.ctx, time.Duration(h.d.r.Config.Runtimes.Stall))
		defer cancel()
		entries, err := h.d.unknownTo(ctx, conversation{Known: last, Unsent: unsent}, last)
		if err == nil {
			err = o.conn.Steer(ctx, promptOf(entries, o.room(), h.abilities.Images))
		}
		if !errors.Is(err, bridge.ErrNoTurn) {
			o.unless(err)
			return nil
		}
		h.late = true
		return func(s *session) {
			c := &s.Outside.Conversation
			if t := s.Outside.Turn; t != nil {
				c = &t.conversation
			} else if s.Stop == "" {
				s.Owed = true
			}
			c.Unsent = slices.Concat(unsent, c.Unsent)
		}
	}}
}

// endHarnessTurn comes before any harness's step. It reports whether a turn was open that cannot go on.
// One that is halted needs a step, whose end the outsider stores.
func (d *driver) endHarnessTurn(s *session) (next *step, ending bool) {
	o, t := d.kit.outsider, s.Outside.Turn
	switch {
	case t != nil && !o.is(t.Process):
		s.loseTurn(stoppedByStop, "", false)
		return nil, true
	case t == nil || !t.Halted:
		return nil, false
	}
	ran := len(t.Running) > 0 // some harnesses only stop waiting for a command, and leave it running
	return &step{run: func(context.Context) record {
		ctx, cancel := context.WithTimeout(d.ctx, haltPatience)
		defer cancel()
		if !o.interrupt(ctx) || ran {
			o.end("", false)
		}
		return nil
	}}, true
}

// stirHarness has the driver pass on what the client has sent.
func (s *session) stirHarness() {
	if r, ref := s.r, s.ref(); s.Outside.Turn != nil {
		s.atHolder(func() { r.stir(ref) })
	}
}

func (k *kit) dismissOutsider() {
	k.outsider.end("", false)
	k.outsider = nil
}

// modelFailure reports whether the runner acts on a failed request itself. A harness may mend the others by asking differently.
func modelFailure(failure *model.Error) bool {
	return failure.Retryable() || failure.Fault == model.Authentication || failure.Fault == model.Billing
}
