package config

import (
	"strings"
	"testing"
	"time"
)

func TestALeaseIsBounded(t *testing.T) {
	for lease, fits := range map[time.Duration]bool{0: false, time.Second: false, 2 * time.Second: true, 10 * time.Minute: true, time.Hour: false} {
		c := Default()
		c.Cluster.Lease = Duration(lease)
		if err := c.check(); fits && err != nil || !fits && (err == nil || !strings.Contains(err.Error(), "cluster.lease")) {
			t.Errorf("%s: got %v", lease, err)
		}
	}
}
