package supervisor

import (
	"context"
	"errors"
	"io/fs"

	"github.com/paddock/paddock/internal/cgroup"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/remote"
	"github.com/paddock/paddock/internal/workspace"
)

// State is what a sandbox is doing, as its lock and its socket tell.
type State string

// The states.
const (
	Starting State = "starting"
	Running  State = "running"
	Stopped  State = "stopped"
	// Crashed is a sandbox whose supervisor was killed, or whose machine went down.
	Crashed State = "crashed"
)

// StateOf asks no process, and trusts no PID.
func StateOf(entry registry.Entry) State {
	for {
		locked, socket := entry.Running(), control.HasSocket(entry.Dir)
		switch {
		case locked && socket:
			return Running
		case locked:
			return Starting
		case !socket:
			return Stopped
		case !entry.Running():
			return Crashed
		}
	}
}

// Stored opens a sandbox's workspace without its policy, to describe or remove it.
func Stored(host Host, entry registry.Entry, record registry.Record) *workspace.Workspace {
	return workspace.Open(bareWorkspace(host, entry, record))
}

// Remove stops a sandbox, and deletes it with its workspace, checkpoints and log.
func Remove(ctx context.Context, host Host, sandboxes registry.Registry, entry registry.Entry, force bool) error {
	// Once before, so that a refusal leaves it running, and once when it is still.
	if err := checkApplied(host, entry); err != nil && !force {
		return err
	}
	if err := remote.Stop(ctx, entry); err != nil {
		return err
	}
	claim, err := sandboxes.Claim(entry.Name)
	if err != nil {
		return err
	}
	return remove(host, claim, force)
}

func remove(host Host, claim *registry.Claim, force bool) error {
	defer claim.Release()
	if !force {
		if err := checkApplied(host, claim.Entry); err != nil {
			return err
		}
	}
	for _, notice := range claim.TakeNotices() {
		host.Notify(notice)
	}
	record, _ := claim.Record() // a forced removal does without
	if err := Stored(host, claim.Entry, record).Remove(); err != nil {
		return err
	}
	return claim.Remove()
}

// Pruned says what Prune did with one sandbox.
type Pruned struct {
	Name string `json:"name"`
	// Action is "cleared" for a crash's remains, "removed", or "kept".
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`
}

// Reach says how much Prune removes.
type Reach int

const (
	// Remains are what crashes have left. No sandbox is removed.
	Remains Reach = iota
	// Runs adds the ended runs that keep only a log.
	Runs
	// Everything adds every stopped sandbox without unapplied work.
	Everything
)

// Prune clears what is stale. It touches no running sandbox, and no unapplied work.
func Prune(host Host, sandboxes registry.Registry, reach Reach) ([]Pruned, error) {
	sandboxes.Sweep()
	if reach != Remains {
		cgroup.Sweep()
	}
	entries, err := sandboxes.List()
	pruned := []Pruned{}
	if reach != Remains {
		pruned = append(pruned, pruneContainers(host)...)
	}
	for _, entry := range entries {
		if reach == Remains && !control.HasSocket(entry.Dir) || entry.Running() {
			continue
		}
		claim, err := sandboxes.Claim(entry.Name)
		if errors.Is(err, registry.ErrRunning) {
			continue
		}
		action := ""
		if err == nil {
			action, err = prune(host, claim, reach)
		}
		if err != nil {
			pruned = append(pruned, Pruned{entry.Name, "kept", err.Error()})
		} else if action != "" {
			pruned = append(pruned, Pruned{Name: entry.Name, Action: action})
		}
	}
	return append(pruned, pruneImages(host, reach)...), err
}

func prune(host Host, claim *registry.Claim, reach Reach) (action string, err error) {
	defer claim.Release()
	record, err := claim.Record()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if control.HasSocket(claim.Dir) {
		if err := Stored(host, claim.Entry, record).Release(); err != nil {
			return "", err
		}
		control.Clear(claim.Dir)
		action = "cleared"
	}
	if reach == Everything || reach == Runs && !record.Lasting && !workspace.Kept(claim.WorkDir()) {
		if err := checkNoLayer(claim.Entry); err != nil {
			return "", err
		}
		return "removed", remove(host, claim, false)
	}
	return action, nil
}
