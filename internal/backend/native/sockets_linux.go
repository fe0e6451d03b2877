package native

import (
	"github.com/paddock/paddock/internal/backend/hostsockets"
	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/plan"
)

func coverHostSockets(p plan.Plan) ([]plan.Cover, error) {
	return hostsockets.Covers(p, confine.LandlockABI())
}
