package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/cluster"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const endedByRestart = "the server stopped before it had seen the end, and the job was not started again"

// addJobsTool goes with bash, and asks for no confirmation, since it only reads or stops what that has been allowed to start.
func (t *toolbox) addJobsTool(boxes *box.Manager) {
	_, taken := t.byName[box.JobsTool]
	if t.byName["bash"].event == wire.AgentToolUse && !taken {
		bash := slices.IndexFunc(t.offered, func(offer wire.Tool) bool { return offer.Name == "bash" })
		t.offered[bash] = boxes.WithBackground(t.offered[bash])
		t.add(box.Jobs(), tool{event: wire.AgentToolUse, name: box.JobsTool, rule: allowed})
	}
}

func (d *driver) caller() *box.Caller {
	if d.parent == nil {
		return &box.Caller{}
	}
	return &box.Caller{Thread: d.ref.ID}
}

func (s *session) jobs() []*store.Job {
	jobs, _, err := store.Jobs.List(s.tx, store.Query{Parent: s.ID, OldestFirst: true})
	s.ok(err)
	return jobs
}

// trackJobs follows a call. It tells of the jobs that are over, so that one which the call has ended starts no turn later.
func (d *driver) trackJobs(s *session, started *box.Job) {
	shared := d.kit.shared
	for _, job := range s.jobs() {
		if live := shared.job(job.ID()); live != nil && live.Outcome() != "" {
			s.endJob(job, live.Outcome())
		}
	}
	if started == nil {
		return
	}
	job := &store.Job{Owner: s.ID, Name: started.Name, Quiet: !s.Owed} // it is not owed if an interrupt has come meanwhile
	s.ok(store.Jobs.Put(s.tx, job))
	root := s.root().ref()
	s.tx.AfterCommit(func() {
		shared.jobs.Store(job.ID(), started)
		d.r.Replica.Use(root, nil)
		d.r.working.Go(func() {
			defer d.r.done(root)
			select {
			case <-started.Done:
				d.r.tellJob(d.ref, shared.fence, job.Name, started.Outcome())
			case <-d.r.stopping.Done(): // the next start tells of it
			case <-shared.fence.Context().Done(): // or the next holder
			}
			shared.jobs.Delete(job.ID())
		})
	})
}

// tellJob stores the end of a job, unless that has been done.
func (r *Runner) tellJob(owner store.Ref, fence *cluster.Fence, name, outcome string) {
	r.amend(owner, fence, 0, func(s *session) {
		for _, job := range s.jobs() {
			if job.Name == name {
				s.endJob(job, outcome)
			}
		}
	})
}

// endJob uses no word of the model's or of the command's, since clients trust a system.message.
func (s *session) endJob(job *store.Job, outcome string) {
	if s.ok(store.Jobs.Delete(s.tx, job.ID())); s.ArchivedAt == nil {
		text := fmt.Sprintf("[The background job %s has ended: %s. The jobs tool has its output.]", job.Name, outcome)
		s.notify(wire.Event{Type: wire.SystemMessage, Job: job.Name, Content: []wire.Block{wire.Text(text)}}, text, !job.Quiet)
	}
}

// quietJobs keeps an agent that has been stopped from starting again by itself.
func (s *session) quietJobs() {
	for _, job := range s.jobs() {
		job.Quiet = true
		s.ok(store.Jobs.Put(s.tx, job))
	}
}

// lostJobs returns those of the server's last run, with their owners. It comes before any new one can start.
func (r *Runner) lostJobs(ctx context.Context) (map[*store.Job]store.Ref, error) {
	lost := map[*store.Job]store.Ref{}
	owners, err := r.DB.JobOwners(ctx)
	for i := 0; err == nil && i < len(owners); i++ {
		err = r.DB.Read(ctx, owners[i].Workspace, func(tx *store.Tx) error {
			jobs, _, err := store.Jobs.List(tx, store.Query{Parent: owners[i].ID})
			for _, job := range jobs {
				lost[job] = owners[i]
			}
			return err
		})
	}
	return lost, err
}

// endProcesses kills the jobs and the shell of a thread that has been archived.
func (s *session) endProcesses() {
	r, root, thread, jobs := s.r, s.root().ref(), s.ID, s.jobs()
	here := s.atHolder(func() {
		if shared := r.sharedBoxOf(root); shared != nil {
			go shared.endThread(thread, jobs)
		}
	})
	if b := &s.root().Brood; !here {
		b.Ended = append(b.Ended, thread)
	}
}

// sharedBoxOf returns nil if the session has no kit.
func (r *Runner) sharedBoxOf(ref store.Ref) *sharedBox {
	r.kits.mu.Lock()
	defer r.kits.mu.Unlock()
	if k := cmp.Or(r.kits.held[ref], r.kits.parked[ref]); k != nil {
		return k.shared
	}
	return nil
}

func (sh *sharedBox) endThread(thread string, jobs []*store.Job) {
	sh.remotes.close(func(owner string, _ *links) bool { return owner == thread })
	for _, job := range jobs {
		if live := sh.job(job.ID()); live != nil {
			live.Kill()
		}
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.box != nil {
		sh.box.EndShell(thread)
	}
}

func (sh *sharedBox) job(id string) *box.Job {
	value, _ := sh.jobs.Load(id)
	job, _ := value.(*box.Job)
	return job
}

func (sh *sharedBox) hasJobs() bool {
	for _, value := range sh.jobs.Range {
		if job, _ := value.(*box.Job); job.Outcome() == "" {
			return true
		}
	}
	return false
}

// closesFirst orders parked kits: those without a job, and then the oldest.
func closesFirst(a, b *kit) int {
	switch busy := a.shared.hasJobs(); {
	case busy == b.shared.hasJobs():
		return a.parkedAt.Compare(b.parkedAt)
	case busy:
		return 1
	}
	return -1
}
