package box

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/volume"
)

// What a session gets where the ceiling sets no limit.
const (
	defaultMemory policy.Size = 4 << 30
	defaultDisk   policy.Size = 10 << 30
	defaultPids               = 1024
)

// ceilingName stands for the file in all that a tenant can read.
func (m *Manager) ceilingName() string { return (&policy.Tenant{OnWorker: m.config.Worker}).Ceiling() }

var defaultOrigin = policy.Origin{Layer: "default", Source: "the default"}

// ceiling is the most that a workspace's sandboxes may do. It never changes once it is loaded.
type ceiling struct {
	policy *policy.Policy
	// extraRoots holds network.ca_files, in PEM. roots is nil without any.
	extraRoots []byte
	roots      *x509.CertPool
}

// ceilingKeys are those that can hold for strangers. The others would lend them something of the operator's,
// or have them share it.
func ceilingKeys() []string {
	return strings.Fields(`image user container.engine container.pull vm.kernel vm.modules vm.accel vm.share files.read files.hide env.set
		network.mode network.allow network.deny network.hosts network.rules network.ca_files
		limits.cpus limits.memory limits.pids limits.disk limits.time`)
}

// parseCeiling reads a policy file. Without one, the public internet is open.
func parseCeiling(file, name, backend, image string) (*policy.Policy, error) {
	p := new(policy.Policy)
	p.Network.Mode = policy.Setting[policy.Mode]{Value: policy.ModeOpen, Origin: defaultOrigin}
	if file != "" {
		data, err := policy.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if p, err = policy.Parse(data, "policy", name); err != nil {
			return nil, err
		}
	}
	for _, entry := range p.Entries() {
		if !slices.Contains(ceilingKeys(), entry.Key) && (entry.Key != "backend" || entry.Value != backend) {
			return nil, fmt.Errorf("%s: %s cannot be set for sessions\nremove it; the keys here are %s", entry.Origin, entry.Key, strings.Join(ceilingKeys(), ", "))
		}
	}
	if mode := &p.Network.Mode; mode.Value == "" || mode.Value == policy.ModeAsk { // there is nobody to ask
		*mode = policy.Setting[policy.Mode]{Value: policy.ModeAllowlist, Origin: cmp.Or(mode.Origin, defaultOrigin)}
	}
	// There is no workspace on the host for a path to be relative to.
	anchor := func(path *string) {
		if *path != "" && !strings.ContainsAny((*path)[:1], "/~$") {
			*path = filepath.Join(filepath.Dir(file), *path)
		}
	}
	for _, paths := range [][]policy.Setting[string]{p.Files.Read, p.Files.Hide, p.Network.CAFiles} {
		for i := range paths {
			anchor(&paths[i].Value)
		}
	}
	anchor(&p.Isolation.VM.Kernel.Value)
	anchor(&p.Isolation.VM.Modules.Value)
	if archive, ok := strings.CutPrefix(p.Isolation.Image.Value, policy.ArchivePrefix); ok {
		anchor(&archive)
		p.Isolation.Image.Value = policy.ArchivePrefix + archive
	}
	err := p.Set("backend", backend, policy.Origin{Source: "sandbox.backend"})
	if image != "" && p.Isolation.Image.Value == "" {
		err = errors.Join(err, p.Set("image", image, policy.Origin{Source: "sandbox.image"}))
	}
	return p, err
}

// loadCeiling also starts a sandbox, so that what is wrong shows now and to the operator.
func (m *Manager) loadCeiling(ctx context.Context, file string) (c *ceiling, err error) {
	defer func() {
		if err != nil && file != "" {
			err = fmt.Errorf("cannot start a sandbox under %s: %s", file, strings.ReplaceAll(err.Error(), m.ceilingName(), file))
		} else if err != nil {
			err = fmt.Errorf("cannot start a sandbox: %w", err)
		}
	}()
	least, err := parseCeiling(file, m.ceilingName(), m.config.Backend, m.config.Image)
	if err == nil && m.config.Amend != nil {
		err = m.config.Amend(least)
	}
	if err != nil {
		return nil, err
	}
	orDefault(&least.Limits.Disk, defaultDisk)
	inPod := m.config.Backend == policy.BackendKubernetes
	if inPod { // where it always holds, so that no failure is a reason to do without
		orDefault(&least.Limits.Memory, defaultMemory)
	}
	c = &ceiling{policy: policy.Merge(least)}
	if !inPod { // where only the kubelet can set it
		orDefault(&c.policy.Limits.Pids, defaultPids)
	}
	if m.config.Backend != policy.BackendVM { // whose memory has an end anyway
		orDefault(&c.policy.Limits.Memory, defaultMemory)
	}
	if err = m.try(ctx, c); err != nil && c.policy.Limits != least.Limits {
		why := err
		c.policy = least
		if err = m.try(ctx, c); err == nil {
			m.config.Log.Warn("sessions run without the default limits on memory and processes, which cannot be enforced here", "error", why)
		}
	}
	if err == nil && len(c.extraRoots) > 0 {
		if c.roots, _ = x509.SystemCertPool(); c.roots == nil { // a host may have none
			c.roots = x509.NewCertPool()
		}
		c.roots.AppendCertsFromPEM(c.extraRoots)
	}
	return c, err
}

func orDefault[T policy.Size | int](limit *policy.Setting[T], usual T) {
	if limit.Value == 0 {
		*limit = policy.Setting[T]{Value: usual, Origin: defaultOrigin}
	}
}

func (m *Manager) try(ctx context.Context, c *ceiling) error {
	dir := filepath.Join(m.dirs.State, "trial")
	if err := volume.RemoveTree(dir); err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // the next start removes it
	r, err := m.start(ctx, launch{name: "trial", dir: dir, ceiling: c, tenant: new(policy.Tenant), log: m.config.Log})
	if err == nil {
		c.extraRoots = r.sandbox.View().ExtraRoots
		r.stop()
	}
	return err
}
