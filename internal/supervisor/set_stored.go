package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/view"
	"github.com/paddock/paddock/internal/workspace"
)

// Set changes a sandbox's live layer, whether it runs or not.
func Set(ctx context.Context, host Host, sandboxes registry.Registry, entry registry.Entry, p api.SetParams) (result api.SetResult, err error) {
	e, err := newEdit(p)
	if err != nil {
		return result, err
	}
	if strings.HasPrefix(p.Key, "workspace.") && p.Key != "workspace.mode" && p.Action == api.ActionSet && workspace.Kept(entry.WorkDir()) {
		return result, fmt.Errorf("%s says how a clone is made, and %s already has its workspace\n"+
			"use git inside it, or start another sandbox", p.Key, entry.Name)
	}
	p.Environ = host.Environ
	err = callOr(ctx, entry, api.Set, p, &result, func() error {
		claim, err := sandboxes.Claim(entry.Name)
		if err != nil {
			return err
		}
		defer claim.Release()
		result, err = setStored(host, claim, e)
		return err
	})
	return result, err
}

// PolicyOf returns the policy that a sandbox has, or would start with.
func PolicyOf(ctx context.Context, host Host, entry registry.Entry) (current api.SandboxPolicy, err error) {
	err = callOr(ctx, entry, api.Policy, nil, &current, func() error {
		record, err := recordOf(entry)
		if err != nil {
			return err
		}
		loaded, err := Load(host, record)
		if err == nil {
			current = describePolicy(record, loaded)
		}
		return err
	})
	return current, err
}

// callOr calls a method if the sandbox runs, and stopped if it does not. It waits for
// one that is starting or ending.
func callOr(ctx context.Context, entry registry.Entry, method string, params, result any, stopped func() error) error {
	for ctx.Err() == nil {
		var err error
		if entry.Running() {
			err = remote.Call(ctx, entry, method, params, result)
		} else {
			err = stopped()
		}
		if !errors.Is(err, remote.ErrStopped) && !errors.Is(err, registry.ErrRunning) {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
	return fmt.Errorf("the sandbox %s is still starting or ending: %w\ntry again", entry.Name, ctx.Err())
}

func describePolicy(record registry.Record, loaded *layers.Result) api.SandboxPolicy {
	live := []api.LiveSetting{}
	for _, setting := range record.Live {
		live = append(live, api.LiveSetting{Key: setting.Key, Value: setting.Value})
	}
	return api.SandboxPolicy{
		Policy: loaded.Policy, Live: live, Waiting: []api.LiveValue{}, Ignored: loaded.Ignored, Sources: loaded.Sources,
		Workspace: loaded.Workspace, Home: loaded.Home, AllowHome: record.AllowHome,
	}
}

func recordOf(entry registry.Entry) (registry.Record, error) {
	record, err := entry.Record()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the sandbox %s has never started\nstart it with paddock up %[1]s", entry.Name)
	}
	return record, err
}

func setStored(host Host, claim *registry.Claim, e edit) (result api.SetResult, err error) {
	record, err := recordOf(claim.Entry)
	if err != nil {
		return result, err
	}
	if !record.Lasting && !workspace.Kept(claim.WorkDir()) {
		return result, fmt.Errorf("%s is a run that has ended\ngive the next run a flag or a policy file, or use paddock up", claim.Name)
	}
	host.Notify = nil
	result.Changes = e.changes(record.Live)
	for i := range result.Changes {
		result.Changes[i].Waits = true
	}
	record.Live = e.apply(record.Live, anyKey)
	if e.Action == api.ActionSet {
		result.Notes, err = checkStart(host, claim.Entry, record)
	} else {
		// Little is checked, since this is the way out of a setting that stops the start.
		err = checkRemovedMode(host, claim.Entry, record, result.Changes)
	}
	if err != nil {
		return result, err
	}
	if e.Action == api.ActionUnset {
		loaded, err := Load(host, record)
		switch {
		case len(result.Changes) == 0 && err != nil:
			return result, err
		case len(result.Changes) == 0:
			return result, e.nothingToUnset(claim.Name, loaded.Policy)
		case err == nil && e.Value != "":
			result.Notes = appendNote(result.Notes, e.weaker(claim.Name, loaded.Policy))
		}
	}
	return result, saveStored(claim, record, e)
}

func saveStored(claim *registry.Claim, record registry.Record, e edit) error {
	var unlogged error
	log, err := audit.Open(claim.Dir, func(s string) string { return s }, func(err error) { unlogged = err })
	if err != nil {
		return err
	}
	defer log.Close()
	if err := claim.Save(record, true); err != nil {
		return err
	}
	log.Write(audit.Event{Kind: audit.Change, Target: e.String(), Reason: "waits for the next start"})
	if unlogged != nil {
		return fmt.Errorf("the change is stored, but not logged: %w", unlogged)
	}
	return nil
}

// checkStart finds what would keep a record from starting. It returns the warnings
// that such a start would give on live settings.
func checkStart(host Host, entry registry.Entry, record registry.Record) (notes []string, err error) {
	loaded, err := Load(host, record)
	if err != nil {
		return nil, err
	}
	if _, err := modeFor(entry, record.Mode, loaded); err != nil {
		return nil, err
	}
	isolation, err := backendFor(host, entry, record, loaded)
	if err != nil {
		return nil, err
	}
	err = sandbox.Check(isolation, sandbox.Config{Config: view.Config{
		Policy: loaded.Policy, Workspace: loaded.Workspace, Environ: host.Environ, Name: entry.Name,
		AllowHome: record.AllowHome, Trusted: slices.Concat([]string{host.Guest}, loaded.Sources),
		Notify: func(message string) {
			if strings.Contains(message, liveSource) {
				notes = append(notes, message)
			}
		},
	}})
	return notes, err
}

// checkRemovedMode refuses to uncover another workspace.mode while work is kept.
func checkRemovedMode(host Host, entry registry.Entry, record registry.Record, changes []api.LiveValue) error {
	if !slices.ContainsFunc(changes, func(change api.LiveValue) bool { return change.Key == "workspace.mode" }) {
		return nil
	}
	loaded, err := Load(host, record)
	if err == nil {
		_, err = modeFor(entry, record.Mode, loaded)
	}
	return err
}
