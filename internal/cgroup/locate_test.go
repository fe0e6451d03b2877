package cgroup

import (
	"testing"

	"github.com/paddock/paddock/internal/mountinfo"
)

func TestLocate(t *testing.T) {
	const (
		unified = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
		hybrid  = "31 24 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
			"32 24 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" +
			"33 24 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
		partial = "34 24 0:29 /docker/abc /my\\040groups rw - cgroup cgroup rw,cpu\n"
	)
	for _, c := range []struct{ mounts, memberships, want string }{
		{unified, "0::/", "/sys/fs/cgroup"},
		{unified, "0::/a:b.slice/c.scope", "/sys/fs/cgroup/a:b.slice/c.scope"},
		{unified, "0::/a/paddock-callers", "/sys/fs/cgroup/a"},
		{unified, "0::/../outside", ""},
		{unified, "1:cpu:/a\n0::/", ""},
		{hybrid, "3:cpuset:/x\n2:cpu,cpuacct:/a\n0::/b", "/sys/fs/cgroup/cpu,cpuacct/a"},
		{hybrid, "0::/b\n2:cpu,cpuacct:/a", "/sys/fs/cgroup/cpu,cpuacct/a"},
		{partial, "2:cpu:/docker/abc/d", "/my groups/d"},
		{partial, "2:cpu:/docker/abcd", ""},
	} {
		if got, ok := locate(c.memberships, mountinfo.Parse(c.mounts), CPU); got.dir != c.want || ok != (c.want != "") {
			t.Errorf("%q gave %q, want %q", c.memberships, got.dir, c.want)
		}
	}
}
