package guest

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/link"
)

func TestContainerOnAnotherKernelIsRefused(t *testing.T) {
	for id, want := range map[string]bool{"another": true, readFile("/proc/sys/kernel/random/boot_id"): false, "": false} {
		err := checkMounts(&link.Expect{BootID: id})
		if refused := err != nil && strings.Contains(err.Error(), "this machine's kernel"); refused != want {
			t.Errorf("with the boot ID %q: %v", id, err)
		}
	}
}
