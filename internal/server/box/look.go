package box

import (
	"context"
	"math"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/server/look"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/journal"
	"github.com/paddock/paddock/internal/tools/output"
	"github.com/paddock/paddock/internal/view"
)

const (
	// baselinesDir has each repository as it was cloned. No sandbox sees it.
	baselinesDir = "baselines"
	// mostJobOutput is in characters.
	mostJobOutput = 64 << 10
)

// Sight is what can be seen of a session's sandbox without starting it, or keeping it from being parked.
type Sight struct {
	// State is one of wire's states of a workspace.
	State string
	Tree  look.Tree
	// records is "" if it has never run here, and tools is nil unless it is live.
	records string
	tools   *tools.Set
	// box is nil unless one is open.
	box *Box
}

// See returns a 404 if there is no such session.
func (m *Manager) See(ctx context.Context, workspace, session string) (*Sight, error) {
	var row *store.Session
	var h holdings
	err := m.config.DB.Read(ctx, workspace, func(tx *store.Tx) (err error) {
		if row, err = tx.Session(session); err != nil {
			return err
		}
		if h.resources, err = resourcesOf(tx, session); err == nil {
			h.skills, err = skillsOf(tx, session)
		}
		return err
	})
	if err != nil {
		return nil, err
	} else if row.SelfHosted {
		return &Sight{State: wire.WorkspaceSelfHosted}, nil
	}
	dir, err := m.sessionDir(workspace, session)
	if err == nil {
		err = m.view(ctx, store.Ref{Workspace: workspace, ID: session}, dir, h)
	}
	if err != nil || !exists(filepath.Join(dir, workspaceDir)) {
		return &Sight{State: wire.WorkspaceUnstarted}, err
	}
	sight := &Sight{State: wire.WorkspaceParked, Tree: treeOf(dir, h), records: filepath.Join(dir, recordsDir)}
	if b := m.find(workspace, session); b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if sight.box = b; b.live != nil && !b.live.hasEnded() {
			sight.State, sight.tools = wire.WorkspaceLive, b.live.tools
		}
	}
	return sight, nil
}

// treeOf follows the mounts that stage makes.
func treeOf(dir string, h holdings) look.Tree {
	tree := look.Tree{{At: view.TenantWorkspace, Source: filepath.Join(dir, workspaceDir)}}
	for _, r := range h.resources {
		if r.Type == wire.FileResource {
			tree = append(tree, look.Place{At: r.MountPath, Source: filepath.Join(dir, uploadsDir, inUploads(r.MountPath)), Given: true})
		} else if source := filepath.Join(dir, reposDir, r.ID); exists(source) {
			tree = append(tree, look.Place{At: r.MountPath, Source: source, Baseline: baselineOf(dir, r)})
		}
	}
	for _, skill := range h.skills {
		tree = append(tree, look.Place{At: skillsPath + "/" + skill.Name, Source: filepath.Join(dir, skillsDir, skill.Name), Given: true})
	}
	return tree
}

func baselineOf(dir string, r *resource) string { return filepath.Join(dir, baselinesDir, r.ID+".zip") }

// keepBaseline comes before the session can touch a clone. Without a baseline the session still works, and its changes have a gap.
func (b *Box) keepBaseline(ctx context.Context, r *resource, clone string) error {
	if err := look.Record(ctx, clone, baselineOf(b.dir, r)); err != nil && ctx.Err() == nil {
		b.log.Warn("a repository's changes cannot be shown", "resource", r.ID, "error", err)
	}
	return ctx.Err()
}

// Jobs returns a page of the jobs, the newest first, and the After of the next one.
func (s *Sight) Jobs(q store.Query) (jobs []wire.Job, next int64, err error) {
	if s.records == "" {
		return nil, 0, nil
	}
	_, all, err := journal.Read(s.records, s.tools != nil)
	slices.SortFunc(all, func(a, b journal.Record) int { return int(b.ID - a.ID) })
	all = slices.DeleteFunc(all, func(r journal.Record) bool { return q.After != 0 && r.ID >= q.After })
	if len(all) > q.Limit {
		all, next = all[:q.Limit], all[q.Limit-1].ID
	}
	for _, record := range all {
		jobs = append(jobs, jobOf(record))
	}
	return jobs, next, err
}

func jobOf(r journal.Record) wire.Job {
	job := wire.Job{Name: r.Job, Command: r.Summary, State: string(r.State), ExitCode: r.ExitCode, Signal: r.Signal, Limits: r.Limits, StartedAt: r.Started}
	if !r.Ended.IsZero() {
		job.EndedAt = &r.Ended
	}
	return job
}

// JobOutput returns a part of a job's output, or with a negative offset its end.
func (s *Sight) JobOutput(name string, offset int64) (wire.JobOutput, error) {
	read := func(offset int64) (journal.Record, output.Page, error) {
		if s.tools != nil { // it has the end of an output that is too long for its file
			return s.tools.JobOutput(name, offset, mostJobOutput)
		}
		return tools.StoredJobOutput(s.records, false, name, offset, mostJobOutput)
	}
	jobs, _, err := s.Jobs(store.Query{Limit: math.MaxInt})
	if err != nil {
		return wire.JobOutput{}, err
	} else if !slices.ContainsFunc(jobs, func(job wire.Job) bool { return job.Name == name }) {
		return wire.JobOutput{}, wire.NotFound("job", name)
	}
	record, page, err := read(max(offset, 0))
	if offset < 0 {
		if offset = max(0, page.Total-mostJobOutput); err == nil && offset > 0 {
			record, page, err = read(offset)
		}
	}
	return wire.JobOutput{Job: jobOf(record), Text: page.Text, Offset: min(offset, page.Total) + page.Skipped, NextOffset: page.NextOffset, TotalBytes: page.Total}, err
}
