package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/paddock/paddock/internal/server/runner"
	"github.com/paddock/paddock/internal/server/wire"
)

var ping = runner.Frame{Type: "ping", Data: []byte(`{"type":"ping"}`)}

func (s sessions) stream(r *Request) (any, error) {
	previews, err := r.several("event_deltas", wire.AgentMessage, wire.AgentThinking)
	if err != nil {
		return nil, err
	}
	ref, err := s.history(r)
	if err != nil {
		return nil, err
	}
	return Raw(func(ctx context.Context, out http.ResponseWriter) error {
		feed, err := s.Follow(ctx, ref, r.KeyID, r.HTTP.Header.Get("Last-Event-ID"), previews)
		if err != nil {
			return err
		}
		defer feed.Close()
		out.Header().Set("Content-Type", "text/event-stream")
		out.Header().Set("X-Accel-Buffering", "no") // for nginx
		s.relay(ctx, feed, out)
		return nil
	}), nil
}

// relay returns when the session is deleted, ctx ends, or the reader has gone. The router cuts off one that stalls.
func (s sessions) relay(ctx context.Context, feed *runner.Feed, out http.ResponseWriter) {
	var frames []runner.Frame // none at first, which sends the header
	var end error
	for ctx.Err() == nil && writeFrames(out, frames) == nil && end == nil {
		frames, end = s.await(ctx, feed)
	}
	if end != nil && !errors.Is(end, io.EOF) && ctx.Err() == nil {
		s.Log.Error("a stream's events cannot be read", "error", end)
	}
}

func (s sessions) await(ctx context.Context, feed *runner.Feed) ([]runner.Frame, error) {
	for quiet := time.After(time.Duration(s.StreamPing)); ; {
		if frames, err := feed.Next(ctx); frames != nil || err != nil {
			return frames, err
		}
		select {
		case <-feed.Wake():
		case <-quiet:
			return []runner.Frame{ping}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func writeFrames(out http.ResponseWriter, frames []runner.Frame) error {
	var text []byte
	for _, frame := range frames {
		text = fmt.Appendf(text, "event: %s\n", frame.Type)
		if frame.ID != "" {
			text = fmt.Appendf(text, "id: %s\n", frame.ID)
		}
		text = fmt.Appendf(text, "data: %s\n\n", frame.Data)
	}
	if _, err := out.Write(text); err != nil {
		return err
	}
	return http.NewResponseController(out).Flush()
}
