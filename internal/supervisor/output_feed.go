package supervisor

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/tools"
)

const (
	outputEvery = 50 * time.Millisecond
	// mostFed is how much a client gets before the end. It may well write all of it to the host's disk.
	mostFed = 16 << 20
)

// outputFeed sends a call's output as it comes. A nil one sends nothing.
type outputFeed struct {
	call         *tools.Call
	lines        *json.Encoder
	offset, sent int64
}

func newOutputFeed(call *tools.Call, lines *json.Encoder, wanted bool) *outputFeed {
	if !wanted {
		return nil
	}
	return &outputFeed{call: call, lines: lines}
}

func (f *outputFeed) due() <-chan time.Time {
	if f == nil {
		return nil
	}
	return time.After(outputEvery)
}

func (f *outputFeed) send(ended bool) {
	for f != nil && (ended || f.sent < mostFed) {
		page := f.call.Output(f.offset)
		if page.NextOffset <= f.offset {
			return
		}
		if page.Skipped > 0 {
			page.Text = fmt.Sprintf("\n[%d bytes are left out]\n%s", page.Skipped, page.Text)
		}
		f.offset, f.sent = page.NextOffset, f.sent+int64(len(page.Text))
		if f.lines.Encode(api.ToolEvent{Output: page.Text}) != nil {
			return
		}
	}
}
