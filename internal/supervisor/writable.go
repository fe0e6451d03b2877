package supervisor

import (
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/state"
)

// Writable returns the user's directories in which a sandbox may have left links:
// its workspace, and what its policy lets it write.
func Writable(host Host, entry registry.Entry) ([]string, error) {
	record, err := entry.Record()
	if err != nil {
		return nil, err
	}
	host.Notify = nil
	loaded, err := Load(host, record)
	if err != nil {
		return nil, err
	}
	return writableBy(host, loaded), nil
}

func writableBy(host Host, loaded *layers.Result) []string {
	return append([]string{loaded.Workspace}, Granted(host.Environ, loaded)...)
}

// Granted returns the real paths that a policy's rules make writable.
func Granted(environ []string, loaded *layers.Result) (dirs []string) {
	paths := new(hostpath.Resolver)
	expander := hostpath.Expander{Resolver: paths, Base: loaded.Workspace, Home: loaded.Home, Getenv: state.Getenv(environ)}
	var written []string
	for _, rule := range loaded.Policy.Files.Write {
		written = append(written, rule.Value)
	}
	for _, mount := range loaded.Policy.Mounts {
		if mount.Value.Write && mount.Value.From != "" {
			written = append(written, mount.Value.From)
		}
	}
	for _, name := range written {
		expansion, _ := expander.First(name) // what has gone holds no link
		for _, path := range expansion.Paths {
			if found, err := paths.Resolve(path); err == nil {
				dirs = append(dirs, found.Path)
			}
		}
	}
	return dirs
}
