package api

import (
	"cmp"
	"math"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/view"
)

const (
	// mostComparing is how many comparisons one workspace may have under way. Further ones wait for comparingWait.
	mostComparing = 2
	comparingWait = 20 * time.Second
)

type looker struct {
	*runner.Runner
	// comparing has a channel with room for mostComparing under each workspace's name.
	comparing sync.Map
}

// Look returns the routes that show a session's files, jobs and usage. None starts its sandbox.
func Look(r *runner.Runner) []Route {
	const session = "/v1/paddock/sessions/{session_id}"
	const files = session + "/workspace"
	l := &looker{Runner: r}
	get := func(path, summary string, out any, handle func(*Request) (any, error), query ...string) Route {
		return Route{Method: http.MethodGet, Path: path, Summary: summary, Query: query, Out: out, Handle: handle, AtHolder: true}
	}
	return []Route{
		get(files, "Say what there is to see of a session's files", wire.SessionWorkspace{}, l.seeing(describeWorkspace)),
		get(files+"/entries", "List a directory of a session's", wire.WorkspaceListing{}, l.onDisk(listEntries), "path", "limit", "page"),
		get(files+"/text", "Read a session's file as text", wire.WorkspaceText{}, l.onDisk(readText), "path", "offset"),
		get(files+"/content", "Download a session's file", Media("application/octet-stream"), l.onDisk(downloadEntry), "path"),
		get(files+"/changes", "List what a session has changed", wire.WorkspaceChanges{}, l.onDisk(l.changes)),
		get(files+"/diff", "Show how a session has changed a file", wire.WorkspaceDiff{}, l.onDisk(l.diff), "path"),
		get(session+"/jobs", "List a session's background jobs", wire.Page[wire.Job]{}, l.seeing(listJobs), "limit", "page"),
		get(session+"/jobs/{job}", "Read a background job's output", wire.JobOutput{}, l.seeing(readJob), "offset"),
		{
			Method: http.MethodGet, Path: session + "/usage", Summary: "Sum a session's tokens and cost over time",
			Query: []string{"limit", "created_at[gte]", "created_at[lt]"}, Out: wire.UsageSeries{}, Handle: l.usage,
		},
	}
}

func (l *looker) seeing(handle func(*Request, *box.Sight) (any, error)) func(*Request) (any, error) {
	return func(r *Request) (any, error) {
		sight, err := l.Boxes.See(r.Context(), r.Workspace, r.Path("session_id"))
		if err != nil {
			return nil, err
		}
		return handle(r, sight)
	}
}

// onDisk gives a handler the path that was asked for. An empty answer for a worker's files would say that there are none.
func (l *looker) onDisk(handle func(*Request, *box.Sight, string) (any, error)) func(*Request) (any, error) {
	return l.seeing(func(r *Request, sight *box.Sight) (any, error) {
		at, err := r.One("path")
		if err != nil {
			return nil, err
		} else if sight.State == wire.WorkspaceSelfHosted {
			return nil, wire.Conflict("the session's environment is self_hosted, so its files are on its worker; look at them there")
		} else if err := sight.Fetch(r.Context()); err != nil {
			return nil, err
		}
		return handle(r, sight, at)
	})
}

func describeWorkspace(_ *Request, sight *box.Sight) (any, error) {
	return wire.SessionWorkspace{State: sight.State, Roots: sight.Tree.Roots()}, nil
}

func listEntries(r *Request, sight *box.Sight, at string) (any, error) {
	q, err := r.Paging(store.Query{Limit: 200}, 1000)
	if at = cmp.Or(at, view.TenantWorkspace); err != nil || sight.State == wire.WorkspaceUnstarted && at == view.TenantWorkspace {
		return wire.WorkspaceListing{Page: PageOf[wire.WorkspaceEntry](nil, 0)}, err
	}
	entries, next, truncated, err := sight.Tree.List(at, q.After, q.Limit)
	return wire.WorkspaceListing{Page: PageOf(entries, next), Truncated: truncated}, err
}

func readText(r *Request, sight *box.Sight, at string) (any, error) {
	offset, err := r.Number("offset", 0, 0, math.MaxInt/2)
	if err != nil {
		return nil, err
	}
	return sight.Tree.Text(at, int64(offset))
}

func downloadEntry(_ *Request, sight *box.Sight, at string) (any, error) {
	file, entry, err := sight.Tree.Open(at, blob.MostFileBytes)
	if err != nil {
		return nil, err
	}
	return attachmentOf(file, entry.SizeBytes, path.Base(entry.Path), "application/octet-stream"), nil
}

func (l *looker) changes(r *Request, sight *box.Sight, _ string) (any, error) {
	return l.compare(r, func() (any, error) { return sight.Tree.Changes(r.Context()) })
}

func (l *looker) diff(r *Request, sight *box.Sight, at string) (any, error) {
	return l.compare(r, func() (any, error) { return sight.Tree.Diff(at) })
}

// compare keeps one workspace from taking all of the server's processors and memory.
func (l *looker) compare(r *Request, do func() (any, error)) (any, error) {
	stored, _ := l.comparing.LoadOrStore(r.Workspace, make(chan struct{}, mostComparing))
	room, _ := stored.(chan struct{})
	select {
	case room <- struct{}{}:
		defer func() { <-room }()
		return do()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(comparingWait):
		return nil, wire.TooMany(5*time.Second, "the workspace has too many comparisons of files under way; try again")
	}
}

func listJobs(r *Request, sight *box.Sight) (any, error) {
	q, err := r.Paging(store.Query{Limit: 100}, 1000)
	if err != nil {
		return nil, err
	}
	jobs, next, err := sight.Jobs(q)
	return PageOf(jobs, next), err
}

func readJob(r *Request, sight *box.Sight) (any, error) {
	offset, err := r.Number("offset", -1, 0, math.MaxInt/2)
	if err != nil {
		return nil, err
	}
	return sight.JobOutput(r.Path("job"), int64(offset))
}

func (l *looker) usage(r *Request) (any, error) {
	q, err := r.Paging(store.Query{Limit: 100, Parent: r.Path("session_id")}, 1000)
	if err != nil {
		return nil, err
	}
	return r.Read(func(tx *store.Tx) (any, error) { return l.Usage(tx, q) })
}
