package keys

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// recheck is how often a key with open streams is looked up. Another process may revoke it, so nothing tells of that.
const recheck = 250 * time.Millisecond

// Checker knows which keys are valid.
type Checker struct {
	db      *store.DB
	mu      sync.Mutex
	watches map[string]*watch
}

// watch is shared by one key's streams.
type watch struct {
	valid context.Context
	end   context.CancelFunc
	users int
}

// NewChecker returns a checker that asks the database each time.
func NewChecker(db *store.DB) *Checker { return &Checker{db: db, watches: map[string]*watch{}} }

// Authenticate returns a valid key's description, or a wire.Unauthenticated.
func (c *Checker) Authenticate(ctx context.Context, secret string) (*wire.APIKey, error) {
	switch key, err := c.db.KeyByHash(ctx, hash(secret)); {
	case err != nil:
		return nil, err
	case key == nil:
		return nil, wire.Unauthenticated("this server has no such API key; paddockd keys create makes one")
	case key.RevokedAt != nil:
		return nil, wire.Unauthenticated("this API key has been revoked; paddockd keys create makes another")
	default:
		return key, nil
	}
}

// WhileValid returns a context that also ends when a key is revoked or a sign-in ends, or that cannot be checked.
func (c *Checker) WhileValid(ctx context.Context, id string) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[id]
	if w == nil || w.valid.Err() != nil {
		w = new(watch)
		w.valid, w.end = context.WithCancel(context.Background())
		c.watches[id] = w
		go c.poll(w, id)
	}
	w.users++
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(w.valid, cancel)
	return ctx, sync.OnceFunc(func() {
		stop()
		cancel()
		c.release(w, id)
	})
}

func (c *Checker) release(w *watch, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.users--; w.users > 0 {
		return
	}
	w.end()
	if c.watches[id] == w {
		delete(c.watches, id)
	}
}

func (c *Checker) poll(w *watch, id string) {
	defer w.end()
	for {
		select {
		case <-w.valid.Done():
			return
		case <-time.After(recheck):
		}
		if !c.holds(w.valid, id) {
			return
		}
	}
}

func (c *Checker) holds(ctx context.Context, id string) bool {
	if strings.HasPrefix(id, signInKind+"_") {
		signIn, err := c.db.SignInByID(ctx, id)
		return err == nil && signIn != nil
	}
	key, err := c.db.KeyByID(ctx, id)
	return err == nil && key != nil && key.RevokedAt == nil
}
