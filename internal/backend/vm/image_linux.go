package vm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

const (
	// defaultLayer takes room on the host only as it is used.
	defaultLayer  = 64 << 30
	smallestLayer = 1 << 20
	scratchName   = "scratch.ext4"
)

// addImage gives the machine the image's disk, and a second one for all that is written over it.
func (m *machine) addImage() (err error) {
	if limit := m.Policy.Limits.Disk; m.layerSize() < smallestLayer {
		return fmt.Errorf("%s: a disk of %s is too small for an image's writable layer\nraise limits.disk to %s or more",
			limit.Origin, limit.Value, policy.Size(smallestLayer))
	}
	// Here, so that a kernel that lacks one is named before anything is pulled.
	m.modules = append(m.modules, "virtio_blk", "ext4", "overlay")
	if _, err := m.collect(m.modules); err != nil {
		return fmt.Errorf("cannot run an image: %w", withAdvice(err, "set vm.kernel to a kernel that has it"))
	}
	if m.boot.Lasting = m.Lasting && m.Dir != ""; m.boot.Lasting {
		return m.addKeptRoot()
	}
	return m.addScratchRoot()
}

func (m *machine) layerSize() int64 {
	const largest = 8 << 40
	return int64(min(cmp.Or(m.Policy.Limits.Disk.Value, defaultLayer), largest)) &^ (blockSize - 1)
}

func (m *machine) getImage() (*image.Image, error) {
	if _, err := m.findMke2fs(); err != nil {
		return nil, err
	}
	isolation := m.Policy.Isolation
	return image.Open(m.Dirs).Get(m.Context(), image.Request{
		Name: isolation.Image.Value, Pull: isolation.Container.Pull.Value, Engine: isolation.Container.Engine.Value,
		Workspace: m.Workspace, Host: m.programs,
		Progress: m.Progress, Build: m.buildBase,
	})
}

// addScratchRoot makes a layer that loses its name as soon as QEMU has it.
func (m *machine) addScratchRoot() error {
	base, err := m.getImage()
	if err != nil {
		return err
	}
	m.closers = append(m.closers, base.Close)
	layer := filepath.Join(m.Dir, scratchName)
	if m.Dir == "" {
		file, err := os.CreateTemp(m.Dirs.Cache, scratchName)
		if err != nil {
			return cacheError(err)
		}
		layer, _ = file.Name(), file.Close()
	}
	m.closers = append(m.closers, func() { _ = os.Remove(layer) })
	m.disks, m.env = []disk{{path: base.Disk.Name()}, {path: layer, writable: true, scratch: true}}, base.Env
	return m.formatLayer(layer)
}

func (m *machine) addKeptRoot() error {
	name := m.Policy.Isolation.Image
	kept, err := image.FindKept(m.Dir)
	switch {
	case err != nil:
		return err
	case kept == nil:
		base, err := m.getImage()
		if err != nil {
			return err
		}
		defer base.Close()
		if kept, err = base.Keep(m.Dir, name.Value, m.formatLayer); err != nil {
			return err
		}
	case !image.SameName(kept.Name, name.Value):
		return fmt.Errorf("%s: the image is %s, but what %s has written lies over %s\ngo back to that image, or discard those files with paddock rm %[3]s",
			name.Origin, text.Escape(name.Value), m.Name, text.Escape(kept.Name))
	case m.Policy.Isolation.Container.Pull.Value == "always", image.Open(m.Dirs).Superseded(kept):
		m.Notify(fmt.Sprintf("%s keeps %s as it was at its first start, because what it has written lies over that\n"+
			"to start from the newest and discard those files, use paddock rm %[1]s", m.Name, text.Escape(kept.Name)))
	}
	m.disks, m.env = []disk{{path: kept.Base()}, {path: kept.Layer(), writable: true}}, kept.Env
	return m.reuseLayer(kept.Layer())
}

// layerLost is for a layer that the host has refused writes to. The VM is not told why.
func (m *machine) layerLost() error {
	return fmt.Errorf("%w: the host's disk is full or failing, and the last changes to the image are lost\n"+
		"make room in %s, run paddock up %s, and repeat them", backend.ErrNotWritten, text.Escape(m.Dir), m.Name)
}

// dropScratch runs once QEMU has opened the disks, so that not even a crash leaves one behind.
func (m *machine) dropScratch() {
	for _, disk := range m.disks {
		if disk.scratch {
			_ = os.Remove(disk.path) // close tries again
		}
	}
}
