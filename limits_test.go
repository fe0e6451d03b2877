package paddock_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/paddock/paddock"
)

func TestOutOfMemoryIsInTheExitError(t *testing.T) {
	box, err := paddock.Start(t.Context(), load(t, "limits.memory", "64MiB"))
	if err != nil && strings.Contains(err.Error(), "cannot enforce limits.memory") {
		t.Skip("needs a cgroup that its user can write")
	}
	must(t, err)
	defer func() { must(t, box.Close()) }()
	for script, starved := range map[string]bool{"head -c 300M /dev/zero | tail": true, "kill -9 $$": false} {
		exit, ok := errors.AsType[*paddock.ExitError](box.Command(t.Context(), "sh", "-c", script).Run())
		if !ok || exit.Status != 137 || exit.OutOfMemory != starved || strings.Contains(exit.Error(), "64MiB") != starved {
			t.Errorf("%s gave %#v", script, exit)
		}
	}
}
