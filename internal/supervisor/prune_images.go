package supervisor

import (
	"fmt"

	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/view"
)

// checkNoLayer keeps Prune from a VM's writable layer, which may hold work.
func checkNoLayer(entry registry.Entry) error {
	if image.IsKept(entry.Dir) {
		return fmt.Errorf("it holds what was written over its image\nto discard that: paddock rm %s", entry.Name)
	}
	return nil
}

// pruneImages drops the disks of VMs' images that nothing uses.
func pruneImages(host Host, reach Reach) (pruned []Pruned) {
	_, dirs, err := view.Locate(host.Environ)
	if reach == Remains || err != nil {
		return nil
	}
	removed, err := image.Open(dirs).Prune(reach == Everything)
	for _, name := range removed {
		pruned = append(pruned, Pruned{name, "removed", "an image that no sandbox uses"})
	}
	if err != nil {
		pruned = append(pruned, Pruned{"images", "kept", err.Error()})
	}
	return pruned
}
