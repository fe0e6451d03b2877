package vm

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/vminit"
)

// Paths in the outer sandbox. They are fixed, so that none of the user's ever stands in QEMU's options.
const (
	// sharedDir holds the sandbox's own plan, and is all that the VM is given.
	sharedDir     = "/vm/files"
	kernelPath    = "/vm/kernel"
	initramfsPath = "/vm/initramfs"
)

func diskPath(index int) string { return fmt.Sprint("/vm/disk", index) }

// outerPlan is what QEMU and the file servers see.
func (m *machine) outerPlan(s share, kernel, initramfs string) (plan.Plan, error) {
	p := plan.Plan{Mounts: m.systemMounts(m.qemu, s.server)}
	m.system = hostpath.Tree[bool]{}
	for _, mount := range p.Mounts {
		if mount.Kind == plan.Bind {
			m.system[mount.Path] = true
		}
	}
	p.Mounts = append(p.Mounts,
		plan.Mount{Kind: plan.Bind, Path: kernelPath, Source: kernel},
		plan.Mount{Kind: plan.Bind, Path: initramfsPath, Source: initramfs})
	for i, disk := range m.disks {
		source, err := filepath.EvalSymlinks(disk.path)
		if err != nil {
			return p, err
		}
		p.Mounts = append(p.Mounts, plan.Mount{Kind: plan.Bind, Path: diskPath(i), Source: source, Writable: disk.writable})
	}
	for _, mount := range m.plan.Mounts {
		mount.Path = sharedDir + mount.Path
		if mount.Kind == plan.Tmpfs {
			mount.Size = 1 // the VM has its own, and this one only holds mount points
		}
		p.Mounts = append(p.Mounts, mount)
	}
	sockets, err := native.SocketCovers(p)
	p.Covers = append(m.outerCovers(m.plan.Covers), sockets...)
	return p, err
}

// outerCovers moves covers to the shared directory. What one hides there, it also hides
// among the system's directories, which may hold the workspace.
func (m *machine) outerCovers(covers []plan.Cover) (outer []plan.Cover) {
	sources := hostpath.Tree[string]{}
	for _, mount := range m.plan.Mounts {
		if mount.Kind == plan.Bind {
			sources[mount.Path] = mount.Source
		}
	}
	for _, cover := range covers {
		outer = append(outer, plan.Cover{Kind: cover.Kind, Path: sharedDir + cover.Path, Data: cover.Data})
		at, source, ok := sources.Nearest(cover.Path)
		if !ok || cover.Kind != plan.Hide && cover.Kind != plan.Replace {
			continue
		}
		// The two differ for a mount that is shown elsewhere, and for a clone and its original.
		for _, path := range slices.Compact([]string{cover.Path, filepath.Join(source, cover.Path[len(at):])}) {
			if !m.system.Holds(path) {
				continue
			}
			if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
				outer = append(outer, plan.Cover{Kind: cover.Kind, Path: filepath.Join(dir, filepath.Base(path)), Data: cover.Data})
			}
		}
	}
	return outer
}

// systemMounts shows what the programs need to run: of /etc, only where the libraries are.
func (m *machine) systemMounts(programs ...string) (mounts []plan.Mount) {
	paths := []string{"/usr", "/bin", "/lib", "/lib64", "/nix/store", "/etc/ld.so.cache"}
	for _, program := range programs {
		// One that is installed elsewhere has its libraries and firmware beside it.
		if top := filepath.Dir(filepath.Dir(program)); program != "" {
			paths = append(paths, slices.DeleteFunc([]string{program, top + "/lib", top + "/lib64", top + "/share/qemu"}, m.programs.Writable)...)
		}
	}
	shown := hostpath.Tree[bool]{}
	add := func(mount plan.Mount) {
		if !shown.Holds(mount.Path) {
			shown[mount.Path], mounts = true, append(mounts, mount)
		}
	}
	var resolver hostpath.Resolver
	for _, path := range paths {
		if found, err := resolver.Resolve(path); err == nil && found.Exists {
			for _, link := range found.Links {
				add(plan.Mount{Kind: plan.Symlink, Path: link.Path, Source: link.Target})
			}
			add(plan.Mount{Kind: plan.Bind, Path: found.Path, Source: found.Path})
		}
	}
	return mounts
}

// innerPlan is what the guest makes of the shares. It leaves the host's files, with their
// covers, to the outer sandbox, and makes what is in memory the VM's own.
func (m *machine) innerPlan() plan.Plan {
	p := plan.Plan{Workspace: m.plan.Workspace}
	// shared says of each of the guest's mounts whether it comes from a share.
	shared, covered := hostpath.Tree[bool]{}, map[string]bool{}
	for _, mount := range m.plan.Mounts {
		if _, inShare, _ := shared.Nearest(mount.Path); !inShare || mount.Kind == plan.Bind || mount.Kind == plan.Tmpfs {
			shared[mount.Path], p.Mounts = mount.Kind == plan.Bind, append(p.Mounts, mount)
		}
	}
	for _, cover := range m.plan.Covers {
		if at, inShare, _ := shared.Nearest(cover.Path); !inShare {
			p.Covers = append(p.Covers, cover)
		} else if cover.Kind != plan.Pin {
			covered[at] = true
		}
	}
	for i, mount := range p.Mounts {
		if mount.Kind != plan.Bind {
			continue
		}
		tag := vminit.LiveTag
		// Under a cover, the VM could remember a file from the moment before that is restored.
		if seldomChanges(mount) && !covered[mount.Path] {
			tag = vminit.CachedTag
		}
		p.Mounts[i].Source, p.Mounts[i].Private = vminit.ShareDir+"/"+tag+mount.Path, false
	}
	return p
}

func seldomChanges(mount plan.Mount) bool {
	system := []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/nix/store", "/snap"}
	return !mount.Writable && mount.Source == mount.Path && slices.Contains(system, mount.Path)
}

// writablePaths lists what Landlock is to leave writable in the outer sandbox.
func writablePaths(outer plan.Plan) (paths []string) {
	for _, mount := range outer.Mounts {
		if mount.Kind == plan.Bind && mount.Writable {
			paths = append(paths, mount.Path)
		}
	}
	return paths
}
