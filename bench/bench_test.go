//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestMediansLeaveOutTheWarmUp(t *testing.T) {
	from := func(values ...float64) sampler {
		return func() (float64, error) {
			value := values[0]
			values = values[1:]
			return value, nil
		}
	}
	got, err := new(lab).medians(4, from(100, 4, 1, 3, 2), from(0, 7, 7, 90, 7))
	if want := []float64{2.5, 7}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestTable(t *testing.T) {
	for want, l := range map[string]line{
		"| 6.0 ms | p | 2.0 ms | 3× | at most 3× | met |":          {ours: 6, theirs: 2},
		"| 7.0 ms | p | 2.0 ms | 3.5× | at most 3× | **missed** |": {ours: 7, theirs: 2},
		"|  | p | missing |  | at most 3× | not measured |":        {absent: errMissing},
	} {
		l.peer, l.unit = "p", "ms"
		if got := table([]line{l.atMost(3)}); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("got\n%swant %s", got, want)
		}
	}
}
