package web

import "time"

// stopwatch calls a function once it has run for a time, pauses left out.
type stopwatch struct {
	timer *time.Timer
	left  time.Duration
	since time.Time
}

func startStopwatch(limit time.Duration, up func()) *stopwatch {
	return &stopwatch{time.AfterFunc(limit, up), limit, time.Now()}
}

func (s *stopwatch) pause() {
	s.timer.Stop()
	s.left -= time.Since(s.since)
}

func (s *stopwatch) resume() {
	s.since = time.Now()
	s.timer.Reset(s.left)
}
