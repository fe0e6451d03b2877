package box

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/skills"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/volume"
)

// Visitor is the sandbox of a session that another server keeps, so it needs no store, and only
// the ceiling limits it. It starts with the first call. Its methods are called one at a time.
type Visitor struct {
	m      *Manager
	launch launch
	live   *running
	// news is for the model, with the next result.
	news []wire.Block
}

// Visit keeps a session's files in dir, with those that it had there, less its skills. The caller closes the Visitor.
func (m *Manager) Visit(session, dir string) (*Visitor, error) {
	l := launch{name: session, dir: dir, ceiling: m.ceiling(""), tenant: &policy.Tenant{Unrestricted: true, OnWorker: true}, log: m.config.Log.With("session", session)}
	if err := volume.RemoveTree(filepath.Join(dir, skillsDir)); err != nil {
		return nil, err
	}
	return &Visitor{m: m, launch: l}, os.MkdirAll(dir, 0o700)
}

// AddSkill comes before the first call. It takes what skills.Pack has written, and the name that it has checked.
func (v *Visitor) AddSkill(name, packed string) error {
	source, at := filepath.Join(v.launch.dir, skillsDir, name), skillsPath+"/"+name
	if exists(source) {
		return wire.Invalid("another skill is named %s too", name)
	} else if err := unpackOnce(packed, source); err != nil {
		return err
	}
	v.launch.mounts = append(v.launch.mounts, plan.Mount{Kind: plan.Bind, Path: at, Source: source, NoExec: true})
	if info, err := os.Lstat(filepath.Join(source, skills.Scripts)); err == nil && info.IsDir() {
		v.launch.mounts = append(v.launch.mounts, plan.Mount{Kind: plan.Bind, Path: at + "/" + skills.Scripts, Source: filepath.Join(source, skills.Scripts)})
	}
	return nil
}

// Tell adds a note to the next result.
func (v *Visitor) Tell(note string) { v.news = append(v.news, wire.Text("["+note+"]")) }

// Call is like Box.Call.
func (v *Visitor) Call(ctx context.Context, tool string, input json.RawMessage) wire.ToolResult {
	if v.live != nil && v.live.hasEnded() {
		v.launch.log.Info("a session's sandbox has ended", "cause", v.live.sandbox.Err())
		ended := v.live
		if v.Close(); ended.lost() != nil {
			v.Tell("the sandbox was lost, and is started anew: its processes, its shell and /tmp are gone, and so is every change to its other files since it was last started")
		} else {
			v.Tell("the sandbox was started anew, because it had ended: its processes, its shell and /tmp are gone, and its other files are kept")
		}
	}
	if v.live == nil {
		var err error
		if v.live, err = v.m.start(ctx, v.launch); err != nil {
			v.launch.log.Error("a session's sandbox has failed", "error", err)
			return failure("This call was not run: the session's sandbox has failed; the worker's log has the cause")
		}
	}
	result := v.live.dispatch(ctx, tool, input)
	result.Content, v.news = append(result.Content, v.news...), nil
	return result
}

// Close ends the sandbox and keeps its files.
func (v *Visitor) Close() {
	if v.live != nil {
		v.live.stop()
		v.live = nil
	}
}
