// Package relay lets a harness in a sandbox ask the session's model, and nothing else, without the provider's key.
// Every command in that sandbox can use it, so each request is checked and metered as a stranger's.
package relay

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
)

const (
	mostBody = 32 << 20
	// room is for the bodies of the requests under way, each of which counts as at least leastShare. So
	// eight go on at once, or fewer large ones, and the others wait.
	room, leastShare = 64 << 20, 8 << 20
	mostConnections  = 64
	mostHeaderBytes  = 32 << 10
	// patience is how long a harness may take to send a request, or to take one piece of an answer.
	patience = 2 * time.Minute
)

// Options say what a Relay serves. Its functions are called from many goroutines, and not after Close has returned.
type Options struct {
	Models *model.Models
	// Model is the session's ID for it, such as claude-opus-5-5 or openai/gpt-5.
	Model string
	// Begin is called before a request that has passed the checks goes to the provider, unless it only counts tokens.
	// Its error refuses the request, as when no turn runs or the budget is spent: the harness gets it as a 400, and
	// so does not try again. Otherwise end is called once, and before the harness has the answer's last piece.
	Begin func(ctx context.Context) (end func(Outcome), err error)
	// Until, if set, is called after Begin. The request is cut off when its context ends.
	Until func() context.Context
	// Refused, if set, is told why a request with the right key has not passed the checks.
	Refused func(why string)
}

// Outcome is what has come of a request.
type Outcome struct {
	// Usage is estimated where the provider has not counted, as when an answer is cut off.
	Usage model.Usage
	Cost  model.Cost
	// Failure is nil for a whole answer. Its fault is model.Cancelled if the harness has hung up, or on Close.
	Failure *model.Error
}

// Relay serves one sandbox.
type Relay struct {
	options Options
	// name is the model's at its provider.
	name         string
	apis         []bridge.API
	baseURL, key string

	server *http.Server
	room   *semaphore.Weighted
	cancel context.CancelFunc

	mu      sync.Mutex
	closed  bool
	serving sync.WaitGroup
}

// Served returns the name by which a harness must ask for a model, and the APIs that it is served in, the best
// first. It waits for nothing. Its error is a wire.Invalid.
func Served(models *model.Models, id string) (name string, apis []bridge.API, err error) {
	name, words, err := models.Served(id)
	for _, word := range words {
		apis = append(apis, bridge.API(word))
	}
	return name, apis, err
}

// Start serves on a listener from box.Listen, which it closes, also if it fails.
func Start(listener net.Listener, options Options) (*Relay, error) {
	name, apis, err := Served(options.Models, options.Model)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{
		options: options, name: name, apis: apis, baseURL: "http://" + listener.Addr().String(), key: "paddock-" + rand.Text(),
		room: semaphore.NewWeighted(room), cancel: cancel,
	}
	r.server = &http.Server{
		Handler: http.HandlerFunc(r.serve), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: patience, IdleTimeout: patience, MaxHeaderBytes: mostHeaderBytes, DisableGeneralOptionsHandler: true,
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // a sandbox must not fill the log
	}
	go r.server.Serve(netutil.LimitListener(listener, mostConnections)) //nolint:errcheck // it ends with the listener
	return r, nil
}

// BaseURL is the relay's address inside the sandbox, without /v1.
func (r *Relay) BaseURL() string { return r.baseURL }

// Key is the placeholder that the harness sends in the place of the provider's.
func (r *Relay) Key() string { return r.key }

// Close cuts off the requests under way, and returns when each has been charged.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.cancel()
	_ = r.server.Close()
	r.serving.Wait()
}

func (r *Relay) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed {
		r.serving.Add(1)
	}
	return !r.closed
}
