package worker

import (
	"context"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/interrupt"
	"github.com/paddock/paddock/internal/server/wire"
)

// watchIdle calls wind once two looks in a row find the same turn's end. The SDK's own countdown is
// stopped for good by any later event, so a change of a session's title would keep its place taken.
func (s *session) watchIdle(ctx context.Context, wind func()) {
	params := anthropic.BetaSessionEventListParams{
		Limit: anthropic.Int(1), Order: anthropic.BetaSessionEventListParamsOrderDesc,
		Types: []anthropic.BetaManagedAgentsSessionEventType{wire.StatusIdle, wire.StatusRunning, wire.StatusRescheduled},
	}
	for earlier := ""; ctx.Err() == nil; {
		interrupt.Sleep(ctx, max(s.Idle, time.Second))
		page, err := s.client.Beta.Sessions.Events.List(ctx, s.id, params, s.lease.auth)
		if err != nil || page == nil || len(page.Data) == 0 {
			continue
		}
		last := page.Data[0]
		if last.ID == earlier && last.Type == wire.StatusIdle && last.StopReason.Type != wire.RequiresAction {
			wind()
			return
		}
		earlier = last.ID
	}
}
