package model

import (
	"context"
	"errors"
)

// Config is the [models] section of the server's configuration.
type Config struct{}

// Models are those that the operator offers.
type Models struct{}

// Info describes a model.
type Info struct {
	ID string
	// Context is how many tokens a request and its reply may have together, and MostOutput how many a reply may.
	Context, MostOutput int64
}

var errUnwritten = errors.New("the model package is not written yet")

// New reads no variable but through getenv. The credentials of `paddockd auth` are in dataDir.
func New(config Config, dataDir string, getenv func(string) string) (*Models, error) {
	return &Models{}, nil
}

// Info describes a model that is known and allowed, or returns a wire.Invalid. It waits for nothing.
func (m *Models) Info(id string) (Info, error) { return Info{}, errUnwritten }

// Check returns a wire.Invalid unless a model is known, allowed and has a credential. It
// may run a command for 10 s, so it must not be called in a transaction.
func (m *Models) Check(ctx context.Context, id string) error { return errUnwritten }

// Priced returns a wire.Invalid unless a model has a price. Call it wherever a budget or a cap applies.
func (m *Models) Priced(id string) error { return errUnwritten }

// Stream makes one attempt. Its error is an *Error, and then the Reply has only the Usage and the Cost so far.
func (m *Models) Stream(ctx context.Context, request Request) (Reply, error) {
	return Reply{}, errUnwritten
}
