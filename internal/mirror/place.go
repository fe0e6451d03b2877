// Package mirror keeps copies of a plan's directories in a place that shares no files with the host.
package mirror

import "github.com/paddock/paddock/internal/plan"

// Place is one of a plan's mounts, and where its copy lies.
type Place struct {
	plan.Mount
	// Remote is its path for the keeper. A Bind may be a directory or a file. A file is written in
	// place, so it may be mounted already. With no Remote, as for a Tmpfs, nothing is copied, and
	// only its mount point is kept if that lies within a Bind.
	Remote string
}
