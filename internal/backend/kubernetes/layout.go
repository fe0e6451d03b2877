package kubernetes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/mirror"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
)

// The volumes that every Pod has. Each Tmpfs is another.
const (
	// runVolume is plan.RunDir, with the guest.
	runVolume = "run"
	// writtenVolume holds the copies that commands can change, and givenVolume the rest.
	writtenVolume = "written"
	givenVolume   = "given"
	keeperVolume  = "keeper"
)

// volumesDir is where the init container and the keeper find each volume but the first, by its name.
const (
	volumesDir = "/run/volumes/"
	keeperDir  = volumesDir + keeperVolume
)

// layout is a plan in a Pod's terms. Only places and links say anything of the sandbox's content,
// and they travel over the link.
type layout struct {
	// tmpfs are the volumes that the plan adds, and mounts the sandbox's.
	tmpfs  []corev1.Volume
	mounts []corev1.VolumeMount
	// dirs and files are for the init container to make.
	dirs, files []string
	places      []mirror.Place
	expected    []link.Mounted
	links       []link.Symlink
	// shown holds each mount by its path inside.
	shown hostpath.Tree[mirror.Place]
}

func newLayout(p plan.Plan) (*layout, error) {
	l := &layout{
		mounts:   []corev1.VolumeMount{{Name: runVolume, MountPath: plan.RunDir, ReadOnly: true}},
		expected: []link.Mounted{{Path: plan.RunDir}},
		shown:    hostpath.Tree[mirror.Place]{plan.RunDir: {Mount: plan.Mount{Kind: plan.Bind, Path: plan.RunDir}, Remote: plan.RunDir}},
	}
	if err := refuseHostPaths(p); err != nil {
		return nil, err
	}
	for n, m := range p.Mounts {
		if slices.ContainsFunc(p.Mounts[n+1:], func(later plan.Mount) bool { return hostpath.Within(m.Path, later.Path) }) {
			continue // a Pod's mounts have no order, so one cannot hide another
		}
		if err := l.add(m); err != nil {
			return nil, fmt.Errorf("cannot show %s in a Pod: %s\nuse another path, or another back end", text.Escape(m.Path), text.Escape(err.Error()))
		}
	}
	return l, l.refuseCovers(p.Covers)
}

// refuseHostPaths leaves the Binds of directories that Paddock keeps. The policy's own
// [[mounts]] have been refused by then, and everything else of the host's is shown at its own path.
func refuseHostPaths(p plan.Plan) error {
	ofHost := slices.DeleteFunc(slices.Clone(p.Mounts), func(m plan.Mount) bool { return m.Kind != plan.Bind || m.Source != m.Path })
	if slices.ContainsFunc(ofHost, func(m plan.Mount) bool { return hostpath.Within(p.Workspace, m.Path) }) {
		return fmt.Errorf("the kubernetes back end cannot use a direct workspace, since a Pod cannot see %s\nuse a private workspace, or another back end", text.Escape(p.Workspace))
	} else if len(ofHost) > 0 {
		return fmt.Errorf("the kubernetes back end cannot show the host's %s, since a Pod shares no files with it\nput it in the image, or use another back end", text.Escape(ofHost[0].Path))
	}
	return nil
}

// refuseCovers lets pass those that would do nothing, since their path is not in any copy.
func (l *layout) refuseCovers(covers []plan.Cover) error {
	for _, c := range covers {
		top, outer, inside := l.shown.Nearest(c.Path)
		if !inside || outer.Source == "" {
			continue
		}
		if _, err := os.Lstat(outer.Source + c.Path[len(top):]); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the kubernetes back end cannot hide or guard %s\nremove the file or the rule that names it, or use another back end", text.Escape(c.Path))
		}
	}
	return nil
}

func (l *layout) add(m plan.Mount) error {
	top, outer, inside := l.shown.Nearest(m.Path)
	within := outer.Remote + m.Path[len(top):]
	switch {
	case !utf8.ValidString(m.Path) || strings.Contains(m.Path, ":"):
		return errors.New("a mount's path must be UTF-8, with no colon")
	case m.NoExec && (m.Writable || m.Kind == plan.Tmpfs):
		return errors.New("a Pod cannot keep the files of a volume from being executed")
	case m.Kind == plan.Symlink && inside && outer.Kind == plan.Tmpfs:
		l.links = append(l.links, link.Symlink{Path: m.Path, Target: m.Source})
		return nil
	case top == plan.RunDir && (m.Kind == plan.File || m.Kind == plan.Symlink):
		l.places = append(l.places, mirror.Place{Mount: m, Remote: within}) // it is read-only anyway, which saves a mount
		return nil
	case m.Kind == plan.Symlink:
		return errors.New("it is a symbolic link on the host")
	}
	isDir, err := l.mount(m)
	if inside {
		l.prepare(within, isDir)
	}
	return err
}

// mount gives a Tmpfs a volume. The rest are each a part of one: its top would be root's, which git distrusts.
func (l *layout) mount(m plan.Mount) (isDir bool, err error) {
	number := strconv.Itoa(len(l.mounts))
	if m.Kind == plan.Tmpfs {
		volume := emptyDir("tmpfs-"+number, m.Size)
		volume.EmptyDir.Medium = corev1.StorageMediumMemory
		l.tmpfs = append(l.tmpfs, volume)
		l.mounts = append(l.mounts, corev1.VolumeMount{Name: volume.Name, MountPath: m.Path})
		l.expected = append(l.expected, link.Mounted{Path: m.Path, Tmpfs: true, Writable: true, Size: m.Size})
		l.places = append(l.places, mirror.Place{Mount: m})
		l.shown[m.Path] = mirror.Place{Mount: m, Remote: volumesDir + volume.Name}
		return true, nil
	}
	if m.Kind == plan.Bind {
		info, err := os.Lstat(m.Source)
		if err != nil {
			return false, err
		} else if isDir = info.IsDir(); !isDir && !info.Mode().IsRegular() {
			return false, errors.New("it is neither a file nor a directory")
		}
	}
	volume := givenVolume
	if m.Writable {
		volume = writtenVolume
	}
	place := mirror.Place{Mount: m, Remote: path.Join(volumesDir, volume, number)}
	l.prepare(place.Remote, isDir)
	l.mounts = append(l.mounts, corev1.VolumeMount{Name: volume, SubPath: number, MountPath: m.Path, ReadOnly: !m.Writable})
	l.expected = append(l.expected, link.Mounted{Path: m.Path, Writable: m.Writable})
	l.places, l.shown[m.Path] = append(l.places, place), place
	return isDir, nil
}

func (l *layout) prepare(remote string, isDir bool) {
	if isDir {
		l.dirs = append(l.dirs, remote)
	} else {
		l.files = append(l.files, remote)
	}
}

// emptyDir has no bound if size is 0.
func emptyDir(name string, size uint64) corev1.Volume {
	source := new(corev1.EmptyDirVolumeSource)
	if size > 0 {
		source.SizeLimit = resource.NewQuantity(int64(min(size, 1<<62)), resource.BinarySI)
	}
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: source}}
}
