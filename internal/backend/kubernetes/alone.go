package kubernetes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
)

// Variable holds a Config as JSON, for Alone. "lease" and "start_timeout" are durations such as "90s".
const Variable = "PADDOCK_KUBERNETES"

// Alone is the back end for a program that runs one sandbox, and has no [kubernetes] table. It lets
// the conformance suite drive a paddock that was built with the tag kubernetes.
type Alone struct{ Backend }

// Start opens the cluster, and the instance's Stop closes it.
func (a Alone) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	l, workspace, err := a.layOut(awaitPlan)
	if err != nil {
		return nil, err
	}
	config, err := configFrom(a.Environ)
	if err != nil {
		return nil, fmt.Errorf("%s: %w\nset it to a JSON object with the keys of paddockd's [kubernetes]", Variable, err)
	}
	config.WarmPods = 0
	if a.cluster, err = Open(a.Context(), config); err != nil {
		return nil, err
	}
	i, err := a.start(l, workspace)
	if err != nil {
		a.cluster.Close()
		return nil, err
	}
	return lone{i, sync.OnceFunc(a.cluster.Close)}, nil
}

func configFrom(environ []string) (Config, error) {
	var written struct {
		Config
		Lease        string `json:"lease"`
		StartTimeout string `json:"start_timeout"`
	}
	value := ""
	for _, entry := range environ {
		if rest, ok := strings.CutPrefix(entry, Variable+"="); ok {
			value = cmp.Or(value, rest)
		}
	}
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&written)
	lease, leaseErr := time.ParseDuration(cmp.Or(written.Lease, "0"))
	timeout, timeoutErr := time.ParseDuration(cmp.Or(written.StartTimeout, "0"))
	config := written.Config
	config.Lease, config.StartTimeout = lease, timeout
	return config, cmp.Or(err, leaseErr, timeoutErr)
}

type lone struct {
	*instance
	close func()
}

func (l lone) Stop() {
	l.instance.Stop()
	l.close()
}
