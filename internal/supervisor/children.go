package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/control"
	"github.com/paddock/paddock/internal/volume"
	"github.com/paddock/paddock/internal/workspace"
)

// children are the sandboxes that one has started. They run in its process, so that
// no kill can leave one behind.
type children struct {
	mu sync.Mutex
	// cancels has an entry for each child, from before its start until it has ended.
	cancels map[*lineage]context.CancelCauseFunc
	running map[*Supervisor]bool
	closed  bool
	alive   sync.WaitGroup
}

// enter counts a child in. Its context ends when the parent does.
func (c *children) enter(l *lineage) (ctx context.Context, leave func(), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, nil, errors.New("the sandbox is stopping, so it starts no child\nstart it again")
	}
	if c.cancels == nil {
		c.cancels, c.running = map[*lineage]context.CancelCauseFunc{}, map[*Supervisor]bool{}
	}
	ctx, c.cancels[l] = context.WithCancelCause(context.Background())
	c.alive.Add(1)
	return ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cancels[l](nil)
		delete(c.cancels, l)
		maps.DeleteFunc(c.running, func(child *Supervisor, _ bool) bool { return child.lineage == l })
		c.alive.Done()
	}, nil
}

func (c *children) add(child *Supervisor) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[child] = true
}

func (c *children) list() []*Supervisor {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.running))
}

// dismiss tells every child to end, and does not wait.
func (c *children) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, cancel := range c.cancels {
		cancel(errParentEnded)
	}
}

var errParentEnded = errors.New("its parent sandbox has ended")

// childrenDir holds the children's homes. They last while this sandbox runs, so that a child can be resumed.
func (s *Supervisor) childrenDir() string { return filepath.Join(s.claim.Dir, "children") }

// awaitChildren follows dismiss.
func (s *Supervisor) awaitChildren() {
	s.children.alive.Wait()
	_ = volume.RemoveTree(s.childrenDir()) // what resists goes with the sandbox's directory
}

// descendants returns the children that run, and theirs.
func (s *Supervisor) descendants() (all []*Supervisor) {
	for _, child := range s.children.list() {
		all = append(append(all, child), child.descendants()...)
	}
	return all
}

func (s *Supervisor) startChild(p api.ChildParams) (control.Stream, error) {
	l, err := s.newLineage(p)
	if err != nil {
		return control.Stream{}, err
	}
	ctx, leave, err := s.children.enter(l)
	if err != nil {
		return control.Stream{}, err
	}
	host := Host{Guest: s.host.Guest, Environ: s.host.Environ, Notify: l.notify, starting: ctx}
	child, err := Start(host, Request{Name: p.Name, lineage: l})
	if err != nil {
		leave()
		return control.Stream{}, err
	}
	s.activity.count(+1)
	go child.Watch()
	started := api.ChildStarted{
		Name: p.Name, Socket: control.SocketPath(child.claim.Dir), Binary: s.host.Guest, Dir: childDir,
		Placeholders: map[string]string{}, Image: child.View().Image(), Notes: l.takeNotes(),
	}
	for name, secret := range child.View().Credentials {
		started.Placeholders[name] = secret.Placeholder
	}
	return control.Stream{Result: started, Run: func(conn *net.UnixConn) {
		defer leave()
		defer s.activity.count(-1)
		select {
		case <-closed(conn):
			child.Stop(errors.New("the program that started it has let it go"))
		case <-ctx.Done():
			child.Stop(errParentEnded)
		case <-s.Link().Done():
			child.Stop(errParentEnded)
		case <-s.Expired():
			child.Stop(s.Err())
		case <-child.Done():
		}
		ended := api.ChildEnded{Ended: fmt.Sprint(child.Err()), Kept: workspace.Kept(child.claim.WorkDir())}
		_ = json.NewEncoder(conn).Encode(ended) // its client may have gone
	}}, nil
}
