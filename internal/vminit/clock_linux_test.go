package vminit

import (
	"testing"
	"time"
)

func TestCorrectionTrustsALateAnswerOnlySoFar(t *testing.T) {
	now := time.Unix(1e9, 0)
	for name, c := range map[string]struct{ wait, there, want time.Duration }{
		"in step":                  {time.Millisecond, 0, 0},
		"the host has slept":       {time.Millisecond, 8 * time.Hour, 8 * time.Hour},
		"the answer was held up":   {time.Minute, -50 * time.Second, 0},
		"the host's was set back":  {time.Second, -time.Hour, -time.Hour + time.Second},
		"too little to be stepped": {0, clockSlack, 0},
	} {
		if got := correction(now, c.wait, now.Add(c.there)); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
