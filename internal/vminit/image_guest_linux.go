package vminit

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/rootfs"
)

// imagePlace says how the guest builds its root and confines itself when there is an image.
func imagePlace(boot *link.Boot) guest.Place {
	return guest.Place{
		Prepare: func(conn link.Conn, awaitNetwork func() error) error {
			return buildRoot(fitting{conn}, awaitNetwork, func() (*rootfs.Root, error) { return rootfs.NewOver(rootDir) })
		},
		Confine: func(writable []string) (int, error) {
			if writable = append(writable, "/"); boot.Root {
				return confine.Administrator(writable)
			}
			return confine.Process(writable)
		},
	}
}

// fitting fits the plan that it receives to the image.
type fitting struct{ link.Conn }

func (f fitting) Receive() (link.Frame, error) {
	frame, err := f.Conn.Receive()
	if m, ok := frame.Message.(*link.Mount); ok {
		followLinks(&m.Plan, rootDir)
	}
	return frame, err
}

// followLinks sends a plan's paths through those of the image's links that the image needs,
// such as /lib. Any other link in the way of a mount gives way to a directory, so that the
// workspace and the home keep their real paths.
func followLinks(p *plan.Plan, root string) {
	resolver := hostpath.Resolver{Locate: func(inside string) string { return root + inside }}
	taken := []string{"/dev", "/proc", "/sys", plan.RunDir}
	for _, m := range p.Mounts {
		taken = append(taken, m.Path)
	}
	mounted := hostpath.Tree[bool]{"/dev": true, plan.RunDir: true}
	follow := func(written string) string {
		for at := "/"; ; {
			step, _, deeper := strings.Cut(strings.TrimPrefix(written[len(at):], "/"), "/")
			if at = path.Join(at, step); !deeper || mounted.Holds(written) || at == path.Dir(plan.RunDir) {
				return written
			}
			found, err := resolver.Resolve(at)
			if err != nil || !found.Exists {
				return written
			}
			if found.Path == at {
				continue
			}
			moved := path.Join(found.Path, written[len(at):])
			clashes := slices.ContainsFunc(taken, func(other string) bool { return hostpath.Overlap(moved, other) })
			if entries, _ := os.ReadDir(root + found.Path); len(entries) == 0 || clashes {
				return written
			}
			written, at = moved, found.Path
		}
	}
	for i := range p.Mounts {
		p.Mounts[i].Path = follow(p.Mounts[i].Path)
		mounted[p.Mounts[i].Path] = true
	}
	for i := range p.Covers {
		p.Covers[i].Path = follow(p.Covers[i].Path)
	}
}
