package interrupt

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func TestAnEndedContextEndsSleepsAndReads(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	from, into := Reader(ctx, strings.NewReader("ab")), make([]byte, 1)
	if _, err := from.Read(into); err != nil || into[0] != 'a' {
		t.Errorf("read %q (%v)", into, err)
	}
	if !Sleep(ctx, time.Millisecond) {
		t.Error("a sleep was cut short")
	}
	cancel()
	if n, err := from.Read(into); n != 0 || !errors.Is(err, context.Canceled) {
		t.Errorf("read %d bytes after the end (%v)", n, err)
	}
	if Sleep(ctx, time.Minute) {
		t.Error("a sleep outlasted its context")
	}
}
