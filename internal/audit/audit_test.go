package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func open(t *testing.T, dir string) *Log {
	t.Helper()
	redact := func(s string) string { return strings.ReplaceAll(s, "real-value", "[KEY]") }
	log, err := Open(dir, redact, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return log
}

func all(t *testing.T, dir string) (events []Event) {
	t.Helper()
	if err := Read(dir, func() bool { return false }, func(e Event) error { events = append(events, e); return nil }); err != nil {
		t.Fatal(err)
	}
	return events
}

func TestLinesAreShortSafeAndFreeOfSecrets(t *testing.T) {
	dir := t.TempDir()
	args := []string{"echo", "real-value", "\x1b[2J\n\u009b\xff", strings.Repeat("x", maxText-4) + "real-value"}
	for range 1000 {
		args = append(args, strings.Repeat("\x00é", 1000))
	}
	open(t, dir).Write(Event{Kind: Command, Args: args, Reason: "real-value"})
	data, _ := os.ReadFile(filepath.Join(dir, currentName))
	for _, shown := range []string{strings.TrimSuffix(string(data), "\n"), all(t, dir)[0].String()} {
		if len(shown) > 32<<10 || strings.ContainsAny(shown, "\x1b\n\u009b\x00") || strings.Contains(shown, "real") || !strings.Contains(shown, "[KEY]") {
			t.Errorf("%d bytes: %.300q", len(shown), shown)
		}
	}
}

func TestFloodKeepsTheBeginningAndTheEnd(t *testing.T) {
	dir := t.TempDir()
	log := open(t, dir)
	log.limit = 1000
	for i := range 500 {
		log.Write(Event{Kind: Network, Target: fmt.Sprint(i)})
	}
	events := all(t, dir)
	if n := len(events); n > 40 || events[0].Target != "0" || events[n-1].Target != "499" || !strings.Contains(fmt.Sprint(events), "dropped") {
		t.Errorf("got %v", events)
	}
}

func TestFollowingCrossesRotations(t *testing.T) {
	dir := t.TempDir()
	log := open(t, dir)
	log.limit = 250
	const count = 12
	var next atomic.Int32
	log.Write(Event{Kind: Network, Target: "0"})
	err := Read(dir, func() bool { return next.Load() < count }, func(e Event) error {
		if e.Kind == Gap {
			return nil
		}
		if e.Target != fmt.Sprint(next.Load()) {
			return fmt.Errorf("got %s, want %d", e.Target, next.Load())
		}
		if next.Add(1) < count {
			log.Write(Event{Kind: Network, Target: fmt.Sprint(next.Load())})
		}
		return nil
	})
	if err != nil || next.Load() != count {
		t.Errorf("read %d events: %v", next.Load(), err)
	}
}

func TestLineCutByACrashLosesNoOther(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, currentName), []byte(`{"version":1,"kind":"start"}`+"\n"+`{"version":1,"ki`), 0o600); err != nil {
		t.Fatal(err)
	}
	open(t, dir).Write(Event{Kind: End})
	if events := all(t, dir); len(events) != 3 || events[0].Kind != Start || events[1].Kind != Gap || events[2].Kind != End {
		t.Errorf("got %v", events)
	}
}

func TestLostLineIsReportedOnce(t *testing.T) {
	dir := t.TempDir()
	log := open(t, dir)
	failures := 0
	log.failed = func(error) { failures++ }
	log.Write(Event{Kind: Start})
	_ = log.file.Close()
	log.Write(Event{Kind: Network})
	log.Write(Event{Kind: Network})
	if failures != 1 || len(all(t, dir)) != 1 {
		t.Errorf("%d failures, with %v", failures, all(t, dir))
	}
}
