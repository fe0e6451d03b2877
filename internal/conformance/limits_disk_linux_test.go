package conformance

import (
	"strings"
	"testing"
)

// Each writer here stops by itself, far above the limit, and then waits to be ended.
const (
	diskLimit = "8MiB"
	fill      = "head -c 40M /dev/zero"
	thenWait  = "; sleep 100; echo survived"
)

func (r result) overDiskLimit() result {
	r.t.Helper()
	return r.exits(125).says("over the disk limit of "+diskLimit+" (--disk)", "nothing was deleted").omits("survived\n")
}

func TestDiskLimitSizesMemoryFileSystems(t *testing.T) {
	w := newWorld(t)
	flags := append(w.mounts("at = '/small', tmpfs = true, size = '1M'", "at = '/large', tmpfs = true, size = '1G'"), "--disk", diskLimit)
	// The user's own files do not count, open or not.
	w.sh(`for dir in /tmp /var/tmp /dev/shm /large /small; do `+fill+` > $dir/f; du -m $dir/f | cut -f1; done
		exec 3> open; rm open; `+fill+` >&3; `+fill+` > own; sleep 0.5; du -m own`, flags...).
		ok().shows("8\n8\n8\n8\n1\n4").says("No space left").omits("disk limit")
}

func TestDiskLimitEndsTheSandboxAndLetsItCleanUp(t *testing.T) {
	w := newWorld(t)
	w.sh("echo kept > ~/note; "+fill+" > ~/big"+thenWait, "--disk", diskLimit).overDiskLimit()
	w.sh("cat ~/note; " + fill + " > ~/big").ok().prints("kept\n")

	p := w.start("read go; rm ~/big; echo cleaned; read go", "--disk", diskLimit).expect("already take 40")
	p.send("\n").expect("cleaned").send("\n").wait().ok()
}

func TestSandboxOverItsDiskLimitMayNotGrow(t *testing.T) {
	w := newWorld(t, detail)
	w.sh(fill + " > ~/big").ok()
	w.sh(fill+" > ~/more"+thenWait, "--disk", diskLimit).overDiskLimit().says("already take 40")
}

func TestDiskLimitSeesEveryWayToTakeSpace(t *testing.T) {
	for name, c := range map[string]struct {
		script, flags string
		kind          kind
	}{
		"private workspace": {fill + " > big", "--workspace none", detail},
		"volume":            {fill + " > /data/big", "", detail},
		"empty files":       {"cd; seq 3000 | xargs touch", "", detail},
		"deleted but open":  {"exec 3> ~/big; rm ~/big; " + fill + " >&3", "", core},
		"locked directory":  {"mkdir ~/d; exec 3> ~/d/big; chmod 0 ~/d; " + fill + " >&3", "", detail},
		"preallocation":     {"fallocate -l 40M ~/big && exit; fallocate --posix -l 40M ~/big", "", detail},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.kind)
			flags := append(w.mounts("at = '/data', volume = 'data', write = true"), "--disk", diskLimit)
			w.sh(c.script+thenWait, append(flags, strings.Fields(c.flags)...)...).overDiskLimit()
		})
	}
}

func TestDiskLimitCountsOnlyWhatIsTaken(t *testing.T) {
	w := newWorld(t, detail)
	w.host(fill + " > own")
	// The last part is there to set off a scan.
	w.sh(`ln -s "$PWD" ~/link; cd; truncate -s 1G sparse; head -c 5M /dev/zero > a; ln a b; ln a c; mkdir d; chmod 0 d
		`+fill+` > link/more; sleep 0.5; until [ "$(stat -c %a d)" = 0 ]; do sleep 0.1; done`, "--disk", diskLimit).ok().silent()
}

func TestDiskLimitSeesDirectoriesThatKeepMoving(t *testing.T) {
	w := newWorld(t, detail)
	w.need("perl")
	// Each level is renamed in a loop, so that a scan hardly ever gets to the bottom.
	w.sh(`cd; mkdir -p 0/0/0/0/0/0/0/0; exec 3> 0/0/0/0/0/0/0/0/big
		perl -e 'for (1..8) { opendir $d[$_], "."; chdir "0" } open F, ">", "/tmp/moving";
			for ($n = 0; ; $n++) { chdir $d[$_], rename $n, $n + 1 for 1..8 }' &
		until [ -e /tmp/moving ]; do sleep 0.1; done; `+fill+" >&3"+thenWait, "--disk", diskLimit).overDiskLimit()
}

func TestDiskLimitLetsABusySandboxGoOn(t *testing.T) {
	w := newWorld(t, detail)
	// Far more than the limit is written, a little at a time, so that scans pause it.
	w.sh(`cd; for i in $(seq 60); do mkdir d; head -c 2M /dev/zero > d/f; sleep 0.01; rm -r d; done; echo done`,
		"--disk", "32MiB").ok().prints("done\n").silent()
}
