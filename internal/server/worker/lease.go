package worker

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/wire"
)

// patience bounds a request about a lease, and the wait for its first heartbeat.
const patience = 30 * time.Second

// errLost says that the work may be another's by now, so it must be neither served nor stopped.
var (
	errLost    = errors.New("the lease is lost")
	errStopped = errors.New("the service has stopped the work")
)

// lease is this worker's hold on an item. The SDK keeps one only around its own worker, which cuts every tool off
// after two minutes, starts them before the first heartbeat, and writes where the service says.
type lease struct {
	service         *anthropic.BetaEnvironmentWorkService
	environment, id string
	// auth is for all of the item's requests.
	auth option.RequestOption

	last     string
	ttl      time.Duration
	stopping bool
	// until counts from when a heartbeat was sent, so it comes before the service's own end.
	until atomic.Pointer[time.Time]
}

func (w *worker) newLease(work *anthropic.BetaSelfHostedWork) *lease {
	var secret wire.WorkSecret
	if data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(work.Secret, "=")); err == nil {
		_ = json.Unmarshal(data, &secret) // without a token, the key does
	}
	l := &lease{
		service: &w.client.Beta.Environments.Work, environment: w.Environment, id: work.ID,
		auth: option.WithAuthToken(cmp.Or(secret.SessionsToken, w.Key)), last: wire.NoHeartbeat,
	}
	l.until.Store(new(time.Now().Add(patience)))
	return l
}

// holds also goes by the wall clock, since the other stands still while the machine sleeps.
func (l *lease) holds() bool {
	until, now := *l.until.Load(), time.Now()
	return now.Before(until) && now.Round(0).Before(until.Round(0))
}

// renew tries until a heartbeat is answered, or the lease has run out.
func (l *lease) renew(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, *l.until.Load())
	defer cancel()
	for {
		sent := time.Now()
		params := anthropic.BetaEnvironmentWorkHeartbeatParams{EnvironmentID: l.environment, ExpectedLastHeartbeat: anthropic.String(l.last)}
		beat, err := l.service.Heartbeat(ctx, l.id, params, l.auth, option.WithMaxRetries(0), option.WithRequestTimeout(patience))
		switch {
		case err == nil && (beat == nil || !beat.LeaseExtended && beat.State != wire.WorkStopping || beat.State == wire.WorkStopped):
			return errStopped
		case err == nil:
			l.last, l.stopping = beat.LastHeartbeat, beat.State == wire.WorkStopping
			if beat.LeaseExtended {
				l.ttl = time.Duration(min(max(cmp.Or(beat.TTLSeconds, 30), 1), 3600)) * time.Second
				l.until.Store(new(sent.Add(l.ttl)))
			}
			return nil
		case errors.Is(ctx.Err(), context.Canceled):
			return ctx.Err()
		case ctx.Err() != nil || isFinal(err):
			return fmt.Errorf("%w: %w", errLost, err)
		}
		interrupt.Sleep(ctx, 500*time.Millisecond)
	}
}

// keep renews the lease until ctx ends or it cannot, and calls wind when the service asks for a stop.
func (l *lease) keep(ctx context.Context, wind func()) error {
	for {
		if l.stopping {
			wind()
		}
		interrupt.Sleep(ctx, min(max(l.ttl/4, 250*time.Millisecond), 30*time.Second))
		if err := l.renew(ctx); err != nil {
			return err
		}
	}
}

// release says that nothing of the item runs any more.
func (l *lease) release() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	params := anthropic.BetaEnvironmentWorkStopParams{EnvironmentID: l.environment}
	params.BetaSelfHostedWorkStopRequest.Force = anthropic.Bool(true)
	var body []byte // the hosted service sends none
	_, err := l.service.Stop(ctx, l.id, params, l.auth, option.WithResponseBodyInto(&body))
	if refused, ok := errors.AsType[*anthropic.Error](err); ok && refused.StatusCode == http.StatusConflict {
		return nil // it had stopped
	}
	return err
}

// isFinal reports whether the service would refuse a repeat too.
func isFinal(err error) bool {
	refused, ok := errors.AsType[*anthropic.Error](err)
	return ok && refused.StatusCode < 500 && refused.StatusCode != http.StatusRequestTimeout &&
		refused.StatusCode != http.StatusConflict && refused.StatusCode != http.StatusTooManyRequests
}
