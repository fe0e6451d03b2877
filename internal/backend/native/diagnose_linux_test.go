package native

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDiagnose(t *testing.T) {
	type files = map[string]string
	ubuntu := files{AppArmorSetting: "1"}
	const appArmor = "paddock doctor --fix"
	for name, c := range map[string]struct {
		host  host
		files files
		errno unix.Errno
		want  string
	}{
		"Ubuntu":                {files: ubuntu, errno: unix.EPERM, want: appArmor},
		"Ubuntu, a mount":       {files: ubuntu, errno: unix.EACCES, want: appArmor},
		"Ubuntu, root":          {host: host{isRoot: true}, files: ubuntu, errno: unix.EPERM, want: "ask the administrator"},
		"Ubuntu, another error": {files: ubuntu, errno: unix.ENOMEM, want: "run paddock doctor"},
		"Ubuntu, in a sandbox":  {host: host{isSandbox: true}, files: ubuntu, errno: unix.EPERM, want: "do not nest"},
		"Ubuntu, in Docker":     {files: files{AppArmorSetting: "1", "/proc/self/status": "Seccomp:\t2"}, errno: unix.EPERM, want: "seccomp=unconfined"},
		"Ubuntu, lifted":        {files: files{AppArmorSetting: "0"}, errno: unix.EPERM, want: "ask the administrator"},
		"Debian's switch":       {files: files{"/proc/sys/kernel/unprivileged_userns_clone": "0"}, errno: unix.EPERM, want: "unprivileged_userns_clone=1"},
		"turned off":            {files: files{"/proc/sys/user/max_user_namespaces": "0"}, errno: unix.ENOSPC, want: "max_user_namespaces=15000"},
		"used up":               {files: files{"/proc/sys/user/max_user_namespaces": "9"}, errno: unix.ENOSPC, want: "end some sandboxes"},
		"old kernel":            {errno: unix.ENOSYS, want: "5.15"},
	} {
		t.Run(name, func(t *testing.T) {
			c.host.read = func(path string) string { return c.files[path] }
			failure := fmt.Errorf("cannot start: %w", c.errno)
			err := c.host.diagnose(failure, c.errno)
			if !errors.Is(err, failure) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %q, want the failure and %q", err, c.want)
			}
			if marked := errors.Is(err, ErrAppArmor); marked != (c.want == appArmor) {
				t.Errorf("%q is ErrAppArmor: %t", err, marked)
			}
		})
	}
}
