package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/server/servertest"
)

func TestTheFirstKeyOutlivesAKill(t *testing.T) {
	t.Parallel()
	r := serve(t, servertest.Options{})
	first := r.Key
	r.Kill()
	r.start()
	if r.Key != first {
		t.Error("a second start has made another key")
	}
	wantStatus(t, r.do(first, "GET", "/v1/paddock/me", ""), 200, `"role":"admin"`)
}
