package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/view"
)

// live is a running sandbox's share of paddock set.
type live struct {
	// changing is held for a whole change.
	changing sync.Mutex
	// saving keeps the name from being given up while the record is written.
	saving sync.Mutex
	// flags is the layer as it was loaded: a run's record leaves some out.
	flags []registry.Setting
	// inForce are the live settings that hold now. The record has those of the
	// next start. The supervisor's mu guards it.
	inForce []registry.Setting
}

func (s *Supervisor) liveState() (registry.Record, []registry.Setting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record, s.live.inForce
}

func (s *Supervisor) policyInForce(nothing) (api.SandboxPolicy, error) {
	record, inForce := s.liveState()
	current := describePolicy(record, s.loaded)
	current.Running, current.Policy, current.Waiting = true, s.Policy(), waiting(record.Live, inForce)
	if s.lineage != nil {
		current.Waiting = []api.LiveValue{} // it has no restart, and its record holds its parent's settings
	}
	return current, nil
}

func (s *Supervisor) set(p api.SetParams) (api.SetResult, error) {
	e, err := newEdit(p)
	if err != nil {
		return api.SetResult{}, err
	}
	if s.lineage != nil {
		return s.setInChild(e)
	}
	s.live.changing.Lock()
	defer s.live.changing.Unlock()
	s.activity.touch()
	record, inForce := s.liveState()
	result := api.SetResult{Running: true, Changes: e.changes(slices.Concat(record.Live, inForce))}
	if e.Action == api.ActionUnset && len(result.Changes) == 0 {
		return result, e.nothingToUnset(s.claim.Name, s.Policy())
	}
	record.Live = e.apply(record.Live, anyKey)

	later := e.Action == api.ActionSet && !atOnce(e.Key)
	if !later {
		err = s.changeNow(e, record, e.apply(inForce, atOnce), &result)
		later = e.Key == "secrets" && e.Action == api.ActionSet && errors.Is(err, view.ErrVisible)
	}
	if later {
		err = s.changeLater(e, record, inForce, &result)
	}
	if err != nil {
		return api.SetResult{}, err
	}

	record, inForce = s.liveState()
	pending, effect := waiting(record.Live, inForce), "holds at once"
	for i, change := range result.Changes {
		// A secret that is set again differs in its value alone.
		if change.Waits = true; slices.Contains(pending, change) || later && e.Key == "secrets" {
			result.Changes[i], effect = change, "waits for a restart"
		}
	}
	if result.Ended > 0 {
		effect += fmt.Sprintf("; connections ended: %d", result.Ended)
	}
	if e.Action == api.ActionUnset && (e.Value != "" || e.Key == "network.allow") {
		result.Notes = appendNote(result.Notes, e.weaker(s.claim.Name, s.Policy()))
	}
	s.RecordChange(e.String(), effect)
	return result, nil
}

// changeNow puts live settings in force, on the policy as it was read at the start.
func (s *Supervisor) changeNow(e edit, record registry.Record, inForce []registry.Setting, result *api.SetResult) error {
	if err := checkRemovedMode(s.checker(e), s.claim.Entry, record, result.Changes); err != nil {
		return err
	}
	flags, flagsErr := layerOf("flag", s.live.flags)
	layer, err := layerOf("live", inForce)
	if err = errors.Join(flagsErr, err); err != nil {
		return err
	}
	wanted := view.Wanted{Environ: e.Environ}
	wanted.Network, wanted.Secrets = s.loaded.WithFlags(policy.Merge(flags, layer))
	if e.Action == api.ActionSet && e.Key == "secrets" {
		wanted.Reread = alone(e.setting()).Secrets[0].Value.Env
	}
	result.Notes, result.Ended, err = s.Change(wanted, func() error { return s.keep(record, inForce) })
	if err == nil {
		result.Ended += s.passOn()
	}
	return err
}

// changeLater stores a setting for the next start.
func (s *Supervisor) changeLater(e edit, record registry.Record, inForce []registry.Setting, result *api.SetResult) (err error) {
	if !record.Lasting {
		what := e.Key + " cannot change while a sandbox runs"
		if e.Key == "secrets" {
			what = "cannot add the secret: " + view.ErrVisible.Error()
		}
		return fmt.Errorf("%s, and %s is a run, which cannot restart\nend it and run it again with that in its policy, or use paddock up", what, s.claim.Name)
	}
	if result.Notes, err = checkStart(s.checker(e), s.claim.Entry, record); err != nil {
		return err
	}
	return s.keep(record, inForce)
}

// checker is the host as a restart would find it, which runs in the user's environment.
func (s *Supervisor) checker(e edit) Host {
	if e.Environ == nil {
		e.Environ = s.host.Environ
	}
	return Host{Guest: s.host.Guest, Environ: e.Environ}
}

func (s *Supervisor) keep(record registry.Record, inForce []registry.Setting) error {
	s.live.saving.Lock()
	defer s.live.saving.Unlock()
	if s.ending.Load() {
		return fmt.Errorf("the sandbox %s is stopping, so nothing was changed\ntry again", s.claim.Name)
	}
	if err := s.claim.Save(record, true); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Live, s.live.inForce = record.Live, inForce
	return nil
}

func appendNote(notes []string, note string) []string {
	if note == "" {
		return notes
	}
	return append(notes, note)
}
