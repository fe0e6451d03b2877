package doctor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/native"
)

// Run tries everything, with the paddock binary at a real path as the probe. It
// leaves nothing behind, and fails only if it could not try.
func Run(ctx context.Context, b backend.Backend, binary string) (report Report, err error) {
	report.Version = formatVersion
	if runtime.GOOS == "linux" {
		var name unix.Utsname
		if err := unix.Uname(&name); err != nil {
			return report, fmt.Errorf("cannot read the kernel's version: %w\nrun paddock outside whatever confines it", err)
		}
		report.add("kernel", checkKernel(unix.ByteSliceToString(name.Release[:])))
	}
	t, err := newTrial(ctx, binary)
	if err != nil {
		return report, fmt.Errorf("cannot prepare a throw-away workspace: %w\nset TMPDIR to a directory that you can write", err)
	}
	defer func() { err = errors.Join(err, t.close()) }()

	began := time.Now()
	if err := t.start(b); err != nil {
		report.NeedsProfile = errors.Is(err, native.ErrAppArmor)
		report.add("sandbox", failed(err))
		return report, ctx.Err()
	}
	report.add("sandbox", passed("the %s back end started one and ran a command in %.1f ms", b.Name(), time.Since(began).Seconds()*1000))
	for _, step := range []struct {
		name string
		try  func() Check
	}{
		{"home", t.checkHome},
		{"system", t.checkSystem},
		{"privileges", t.checkPrivileges},
		{"nesting", t.checkNesting},
		{"landlock", func() Check { return checkLandlock(t.box.Guest()) }},
		{"capture", func() Check { return checkCapture(t.box.Guest()) }},
		{"allow", t.checkAllow},
		{"deny", t.checkDeny},
		{"terminal", t.checkTerminal},
		// Last, because a guard that cannot be restored ends the sandbox.
		{"guard", t.checkGuard},
	} {
		report.add(step.name, step.try())
	}
	return report, ctx.Err()
}
