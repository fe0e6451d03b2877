package container

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// startLimit is generous, since rootless Podman copies an image the first time it runs it.
const startLimit = 10 * time.Minute

// run starts one container, and returns once its guest has found it as planned.
func (b Backend) run(e *engine, p plan.Plan) (_ *instance, err error) {
	name, volumes := b.Image, []string{"/run/secrets"} // where Podman puts the host's subscriptions
	var env []string
	if e.kind == docker {
		volumes = nil
	}
	if e.kind == docker && b.Features().Image {
		// Docker cannot be told to ignore an image's volumes, so they have to be known.
		found, err := e.inspect(b.Image)
		if err != nil {
			return nil, &notRun{engine: e.kind, image: b.Image, said: err.Error()}
		}
		name, env = found.ID, found.Config.Env
		for _, volume := range slices.Sorted(maps.Keys(found.Config.Volumes)) {
			volumes = append(volumes, path.Join("/", volume))
		}
	}
	s, err := b.newStage(e)
	if err != nil {
		return nil, err
	}
	i := &instance{engine: e, layout: newLayout(s, !b.Features().Image), image: b.Image, env: env, notify: b.Notify, limited: b.Policy.Limits.Memory.Value > 0}
	defer func() {
		if err != nil {
			i.Stop()
		}
	}()
	guest, err := b.guest()
	if err != nil {
		return nil, err
	}
	if guest, err = s.program(guest); err != nil {
		return nil, showError(plan.Binary, err)
	}
	if e.kind == docker {
		p.Mounts = withoutOwnNoExec(p.Mounts)
	}
	if err := i.layout.fill(p, guest, volumes); err != nil {
		return nil, err
	}
	if !b.Features().Image {
		name = emptyImage(i.layout.rootLinks)
	}
	want := b.expect(i.layout, p.Workspace)
	args, err := b.runArgs(e, i.layout, name, want)
	if err != nil {
		return nil, err
	}
	if err := i.spawn(args); errors.Is(err, syscall.E2BIG) {
		return nil, tooManyMounts(e, want)
	} else if err != nil {
		return nil, fmt.Errorf("cannot run %s: %s\nrepair it, or use another back end", e.kind, text.Escape(err.Error()))
	}
	if err := i.greet(want, name); err != nil {
		return nil, b.withOrigin(err)
	}
	if err := i.layout.check(p.Covers, b.Notify); err != nil {
		return nil, fmt.Errorf("%w\nrun again", err)
	}
	if e.kind == podman && b.Features().Image {
		if i.env, err = b.imageEnv(e, i.hello.Env); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func tooManyMounts(e *engine, want *link.Expect) error {
	return fmt.Errorf("the policy needs %d mounts, more than %s can take\n"+
		"write rules on directories in place of their files, or use the native back end", len(want.Mounts), e.kind)
}

// withOrigin says where a limit that the guest has named was set.
func (b Backend) withOrigin(err error) error {
	limits := b.Policy.Limits
	for key, origin := range map[string]policy.Origin{"limits.cpus": limits.CPUs.Origin, "limits.memory": limits.Memory.Origin, "limits.pids": limits.Pids.Origin} {
		if cause, _, _ := strings.Cut(err.Error(), "\n"); strings.HasSuffix(cause, " "+key) {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	return err
}

// withoutOwnNoExec drops a flag that Docker lacks, where no rule has asked for it.
// Paddock's own directories are read-only, and hold no file with a mode to execute.
func withoutOwnNoExec(mounts []plan.Mount) []plan.Mount {
	mounts = slices.Clone(mounts)
	for n, m := range mounts {
		if m.Kind == plan.Bind && !m.Writable && hostpath.Within(m.Path, plan.RunDir) {
			mounts[n].NoExec = false
		}
	}
	return mounts
}

// greet has the guest check the container.
func (i *instance) greet(want *link.Expect, image string) error {
	late := time.AfterFunc(startLimit, i.Stop)
	defer late.Stop()
	go func() { _ = i.conn.Send(0, want) }() // if it fails, so does Receive
	frame, err := i.conn.Receive()
	frame.Close()
	switch m := frame.Message.(type) {
	case *link.Hello:
		i.hello = m
		return nil
	case *link.Failed:
		return errors.New(text.EscapeExcept(m.Reason, "\n"))
	}
	i.Stop()
	if i.outOfMemory() {
		return fmt.Errorf("%w: the container was killed as it started\nraise limits.memory", backend.ErrOutOfMemory)
	}
	said := gist(i.said.String())
	if strings.Contains(said, "larger than UINT16_MAX") { // runc's limit on the paths of a rootless container
		return tooManyMounts(i.engine, want)
	}
	if said == "" {
		said = fmt.Sprintf("the guest did not answer (%v)", err)
	}
	return &notRun{engine: i.engine.kind, image: image, links: i.layout.rootLinks, ran: true, said: said, lacks: i.layout.missingMountPoint(said)}
}
