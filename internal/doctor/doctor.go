package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/policy"
)

// Config says what to try.
type Config struct {
	// Base has the binary, which is also the probe, the host's environment and the user's
	// policy. Of that policy only the back ends' own settings are used.
	Base backend.Config
	// Make makes a back end.
	Make func(backend.Config) (backend.Backend, error)
	// Only leaves out the back ends that the policy does not name.
	Only bool
}

// Run tries everything. It leaves nothing behind, and fails only if it could not try.
func Run(ctx context.Context, config Config) (Report, error) {
	report := Report{Version: formatVersion, Backend: cmp.Or(config.Base.Policy.Isolation.Backend.Value, policy.BackendNative)}
	var kernel checks
	if runtime.GOOS == "linux" {
		var name unix.Utsname
		if err := unix.Uname(&name); err != nil {
			return report, fmt.Errorf("cannot read the kernel's version: %w\nrun paddock outside whatever confines it", err)
		}
		kernel.add("kernel", checkKernel(unix.ByteSliceToString(name.Release[:])))
	}
	for _, name := range []string{policy.BackendNative, policy.BackendContainer, policy.BackendVM} {
		if config.Only && name != report.Backend {
			continue
		}
		column, startErr, err := config.try(ctx, name)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return report, err
		}
		report.NeedsProfile = report.NeedsProfile || errors.Is(startErr, native.ErrAppArmor)
		report.Backends = append(report.Backends, Column{Name: name, OK: column.ok(), Checks: column})
		if name == report.Backend {
			report.Checks, report.OK = slices.Concat(kernel, column), column.ok()
		}
	}
	return report, nil
}

// try makes one back end's checks. startErr is why it has no sandbox.
func (c Config) try(ctx context.Context, name string) (column checks, startErr, err error) {
	t, err := newTrial(ctx, c, name)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot prepare a throw-away workspace: %w\nset TMPDIR to a directory that you can write", err)
	}
	defer func() { err = errors.Join(err, t.close()) }()

	began := time.Now()
	if startErr = t.start(); startErr != nil {
		column.add("sandbox", failed(startErr))
		return column, startErr, nil
	}
	column.add("sandbox", passed("the %s back end started one and ran a command in %.1f ms", name, time.Since(began).Seconds()*1000))
	for _, step := range []struct {
		name string
		try  func() Check
	}{
		{"home", t.checkHome},
		{"system", t.checkSystem},
		{"privileges", t.checkPrivileges},
		{"nesting", t.checkNesting},
		{"landlock", func() Check { return checkLandlock(t.box.Guest(), t.features) }},
		{"capture", func() Check { return checkCapture(t.box.Guest()) }},
		{"allow", t.checkAllow},
		{"deny", t.checkDeny},
		{"terminal", t.checkTerminal},
		// Last, because a guard that cannot be restored ends the sandbox.
		{"guard", t.checkGuard},
	} {
		column.add(step.name, step.try())
	}
	return append(column, t.checkLimits()...), nil, nil
}
