package doctor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// restricted fails to start as the native back end does on Ubuntu.
type restricted struct{ native.Backend }

func (restricted) Start(func() (plan.Plan, error)) (backend.Instance, error) {
	return nil, fmt.Errorf("cannot start\n%w", native.ErrAppArmor)
}

func TestRestrictedMachine(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	report, err := Run(t.Context(), Config{
		Base: backend.Config{Guest: "/usr/bin/env", Policy: policy.Default()},
		Make: func(backend.Config) (backend.Backend, error) { return restricted{}, nil },
	})
	must(t, err)
	last := report.Checks[len(report.Checks)-1]
	if want := (Check{"sandbox", Failed, "cannot start", native.ErrAppArmor.Error()}); report.OK || !report.NeedsProfile || last != want {
		t.Errorf("got %+v", report)
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left %v behind (%v)", left, err)
	}
}

func TestAFailureKeepsItsAdviceButNotToRunTheDoctor(t *testing.T) {
	for message, fix := range map[string]string{
		"no start\ncheck the engine, and run paddock doctor": "check the engine",
		"no start\ncheck vm.kernel, or run paddock doctor":   "check vm.kernel",
		"no start\nrun paddock doctor --fix":                 "run paddock doctor --fix",
		"no start\nrun paddock doctor":                       failed(errors.New("no advice")).Fix,
		settingsSource + ": no start\nremove the limit":      "remove the limit",
	} {
		if got := failed(errors.New(message)); got.Detail != "no start" || got.Fix != fix {
			t.Errorf("%q gave %+v, want the fix %q", message, got, fix)
		}
	}
}

func TestKernelFeatures(t *testing.T) {
	for i, c := range []struct {
		got  Check
		want Status
	}{
		{checkKernel("5.15.0-91-generic"), OK},
		{checkKernel("6.1.0"), OK},
		{checkKernel("5.14.0-362.el9"), Warning},
		{checkKernel("4.19.0"), Warning},
		{checkKernel("odd"), Warning},
		{checkLandlock(link.Ready{}, backend.Features{}), Warning},
		{checkLandlock(link.Ready{Landlock: 8}, backend.Features{}), Warning},
		{checkLandlock(link.Ready{Landlock: 9}, backend.Features{}), OK},
	} {
		if c.got.Status != c.want || (c.got.Fix == "") != (c.want == OK) {
			t.Errorf("case %d: got %+v, want %s", i, c.got, c.want)
		}
	}
}

func TestOnlyARefusalPasses(t *testing.T) {
	for status, want := range map[int]Status{StatusRefused: OK, 0: Failed, 1: Failed, 2: Failed, 125: Failed, -1: Failed} {
		got := verdict("held", refused("escape", outcome(status, nil)))
		if got.Status != want || (got.Fix == "") != (want == OK) {
			t.Errorf("status %d: got %+v, want %s", status, got, want)
		}
	}
	if got := verdict("held", control("try", errors.New("broken")), refused("escape", refusal("no"))); got.Status != Failed {
		t.Errorf("without a control, got %+v", got)
	}
}

func TestConfined(t *testing.T) {
	const none = ":\t0000000000000000\n"
	const status = "Name:\tx\nCapPrm" + none + "CapEff" + none + "CapBnd" + none + "CapAmb" + none + "NoNewPrivs:\t1\nSeccomp:\t2\n"
	must(t, confined(status))
	for held, lost := range map[string]string{"CapBnd:\t0": "CapBnd:\t1", "Privs:\t1": "Privs:\t0", "Seccomp:\t2\n": ""} {
		if confined(strings.Replace(status, held, lost, 1)) == nil {
			t.Errorf("passed without %q", held)
		}
	}
}
