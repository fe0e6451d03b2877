package backend

import (
	"context"
	"errors"
)

// ErrChangesLost reports a sandbox whose files could not be fetched before it went.
var ErrChangesLost = errors.New("what the sandbox had changed since its files were last fetched is lost")

// ErrUnreachable reports that nothing more can be pushed or pulled.
var ErrUnreachable = errors.New("the connection to the sandbox's files has ended")

// ErrLeftOut reports a pull that has brought all that can be copied, but not everything.
var ErrLeftOut = errors.New("some files cannot be copied")

// Mirrored is an Instance that shares no files with the host: each Bind is a copy of its Source.
// The Source stays the lasting one. Start has pushed them all, and Stop pulls the writable ones.
type Mirrored interface {
	// Push makes the copies of these Sources as they are on the host. Whatever commands have
	// changed in them since the last Pull is undone. A path that is no Source is passed over.
	Push(ctx context.Context, sources ...string) error
	// Pull makes these writable Sources, or with none all of them, as they are inside. After
	// Stop it returns what Lost does.
	Pull(ctx context.Context, sources ...string) error
	// Lost returns, after Stop, an error that wraps ErrChangesLost if the last pull has failed.
	Lost() error
	// WatchDisk is disk.Watch's Run, for the copies. It may be called once.
	WatchDisk(ctx context.Context, w DiskWatch) (used uint64, err error)
}

// DiskWatch is a disk.Watch on the copies of some Sources. Its functions may be slow.
type DiskWatch struct {
	Sources     []string
	Limit       uint64
	Unlinked    func() uint64
	Pause       func() (resume func())
	StartedOver func(used uint64)
}
