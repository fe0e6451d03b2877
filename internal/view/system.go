package view

import (
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
)

// addSystem shows the system's directories, and makes the temporary ones private.
func (b *builder) addSystem() error {
	shown := []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store", "/snap",
		// Some distributions keep these in /var.
		"/usr/local", "/etc/ssl/certs",
	}
	if b.image != "" {
		shown = nil
	}
	for _, dir := range shown {
		found, err := b.paths.Resolve(dir)
		if err != nil {
			return fmt.Errorf("cannot show the system directory %s: %s\nrepair it on the host", dir, cause(err))
		}
		if found.Mode.IsDir() && !reserved(found.Path) {
			b.system[found.Path] = true
			b.bind(found, false)
		}
	}
	for _, dir := range []string{"/tmp", "/var/tmp"} {
		found, err := b.paths.Resolve(dir)
		if err != nil || reserved(found.Path) || b.image != "" {
			found = hostpath.Resolved{Path: dir}
		}
		b.addLinks(found.Links)
		b.mounts[found.Path] = plan.Mount{Kind: plan.Tmpfs, Path: found.Path}
	}
	return nil
}

// systemRoot reports whether a directory belongs to the system or to all users.
// A project may still lie beneath one, as /usr/src/app does.
func systemRoot(path string) bool {
	switch path {
	case "/", "/bin", "/boot", "/etc", "/home", "/lib", "/lib32", "/lib64", "/libx32", "/media", "/mnt", "/nix",
		"/nix/store", "/opt", "/run", "/sbin", "/snap", "/tmp", "/usr", "/usr/bin", "/usr/include", "/usr/lib",
		"/usr/lib64", "/usr/libexec", "/usr/local", "/usr/local/bin", "/usr/local/lib", "/usr/local/sbin",
		"/usr/sbin", "/usr/share", "/var", "/var/lib", "/var/tmp", "/run/user",
		"/Applications", "/Library", "/System", "/Users", "/private", "/private/etc", "/private/tmp", "/private/var":
		return true
	}
	return hostpath.Parent(path) == "/run/user"
}

// systemTree reports whether path lies where the host keeps what it runs.
func systemTree(path string) bool {
	trees := []string{"/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin", "/var/spool"}
	return slices.ContainsFunc(trees, func(dir string) bool { return hostpath.Within(path, dir) })
}
