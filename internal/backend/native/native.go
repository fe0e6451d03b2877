// Package native isolates a guest with Linux namespaces. It needs no privilege,
// daemon, image or helper program.
package native

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native/clone"
)

// Backend is the native back end.
type Backend struct {
	// Guest is the real path of the paddock binary.
	Guest string
	// Spare, if set, may yield a guest of that binary that has been started ahead.
	Spare <-chan clone.Guest
}

// Name returns "native".
func (Backend) Name() string { return "native" }

// Features returns every feature.
func (Backend) Features() backend.Features { return backend.Features{HostPaths: true, Covers: true} }
