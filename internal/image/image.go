// Package image gets a container image from a registry, an archive or a local
// engine, and keeps the disk that is made from it. It checks and decompresses
// layers, and never looks inside one.
//
// The registry client is our own because go-containerregistry adds thirteen
// package initialisers, which every start of every back end would pay twice.
// The tests use that library as the peer.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Request says which image to get, and how.
type Request struct {
	// Name is a reference, or "file:" and a path.
	Name string
	// Pull and Engine are the policy's container.pull and container.engine.
	Pull, Engine string
	// Workspace is what a relative path starts from.
	Workspace string
	// Host has the host's environment, and knows what a sandbox can write.
	Host     hostcmd.Runner
	Progress func(string)
	// Build writes a file system to an empty disk. layers holds each layer's tar
	// after its length, as 8 big-endian bytes, and ends with a length of 0.
	Build func(layers, disk *os.File) error

	ctx context.Context
	// pace is the time between two reports of progress.
	pace time.Duration
}

// Image is an image's disk, which stays in the cache at least until it is closed.
type Image struct {
	// ID is the digest of the image's configuration, which covers every layer.
	ID  string
	Env []string
	// Disk is open for reading only.
	Disk *os.File
}

// source is one place where an image is, as it is now.
type source struct {
	// stamp changes when the image does. It is "" for a registry, which is not asked.
	stamp string
	// open may keep files in dir.
	open func(dir string) (*contents, error)
}

// Get returns an image, and builds its disk unless the cache has it. When ctx ends,
// it keeps only the layers that have arrived.
func (c Cache) Get(ctx context.Context, r Request) (*Image, error) {
	r.ctx, r.pace = ctx, cmp.Or(r.pace, 3*time.Second)
	image, err := c.get(r)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		if !strings.Contains(err.Error(), "\n") {
			err = fmt.Errorf("%w\ntry again, or use another image", err)
		}
		return nil, fmt.Errorf("cannot get the image %s: %w", text.Escape(r.Name), err)
	}
	return image, nil
}

func (c Cache) get(r Request) (*Image, error) {
	inUse, err := c.use()
	if err != nil {
		return nil, err
	}
	defer inUse.Close()
	if path, ok := strings.CutPrefix(r.Name, policy.ArchivePrefix); ok {
		file, key, from, err := r.archive(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return c.fetch(r, key, from, false)
	}
	ref, err := parseReference(r.Name)
	if err != nil {
		return nil, err
	}
	key := ref.String()
	if r.Pull == "always" && !ref.local() {
		return c.fetch(r, key, r.registry(ref), true)
	}
	cached, pulled := c.known(r.Name, ref)
	if pulled && !ref.short {
		return cached, nil
	}
	// An engine may have built the image since, or built it again.
	engineFirst := cached != nil || ref.short || ref.local() || r.Pull == "never"
	if engineFirst {
		if from, ok := r.engine(); ok {
			cached.Close()
			return c.fetch(r, engineKey(r.Name), from, false)
		}
	}
	switch {
	case cached != nil:
		return cached, nil
	case ref.local():
		return nil, errors.New("no container engine here has it, and no registry can\n" +
			"build it with Docker or Podman, or name an archive of it: image = \"file:PATH\"")
	case r.Pull == "never":
		return nil, errors.New("it is not on this machine, and container.pull is \"never\"\nset that to \"missing\" for one start")
	}
	image, err := c.fetch(r, key, r.registry(ref), false)
	if !engineFirst && errors.Is(err, errNoSuchImage) {
		if from, ok := r.engine(); ok {
			return c.fetch(r, engineKey(r.Name), from, false)
		}
	}
	return image, err
}

// engineKey holds the name as it was written, because each engine completes one in its own way.
func engineKey(name string) string { return "engine:" + name }

// known returns what the cache holds for a name, if anything, and whether a registry gave it.
// For a short name an engine's copy comes first, so that an engine that is down does not turn
// the user's own build into a stranger's image.
func (c Cache) known(name string, ref reference) (image *Image, pulled bool) {
	copied, _ := c.lookUp(engineKey(name))
	if ref.local() || ref.short && copied != nil {
		return copied, false
	}
	image, stamp := c.lookUp(ref.String())
	if image == nil || stamp != "" {
		image.Close()
		return copied, false
	}
	copied.Close()
	return image, true
}

// fetch brings the cache's entry for key up to date with a source. Unless again is
// set, an entry with the source's stamp is taken to be so already.
func (c Cache) fetch(r Request, key string, from source, again bool) (*Image, error) {
	current := func() *Image {
		image, stamp := c.lookUp(key)
		if again || stamp != from.stamp {
			image.Close()
			return nil
		}
		return image
	}
	if image := current(); image != nil {
		return image, nil
	}
	work, err := c.work(r.ctx, key, func() { r.Progress("waiting for another sandbox to get " + text.Escape(r.Name)) })
	if err != nil {
		return nil, err
	}
	defer work.close()
	if image := current(); image != nil {
		return image, nil
	}
	found, err := from.open(work.scratch)
	if err != nil {
		return nil, err
	}
	image := c.open(found.id)
	if image == nil {
		if image, err = c.build(r, found, work); err != nil {
			return nil, err
		}
	}
	if err := c.name(key, from.stamp, image.ID, work); err != nil {
		image.Close()
		return nil, err
	}
	work.done = true
	return image, nil
}

// Close lets the cache drop the disk. A nil Image may be closed.
func (i *Image) Close() {
	if i != nil {
		_ = i.Disk.Close()
	}
}
