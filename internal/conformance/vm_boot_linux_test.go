package conformance

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// standIn puts a bash script first on PATH, outside what the sandbox can write.
func (w *world) standIn(name, script string) {
	w.write(w.root+"/stand-ins/bin/"+name, "#!/usr/bin/env bash\n"+script+"\n")
	w.setenv("PATH", w.root+"/stand-ins/bin:"+w.getenv("PATH"))
}

// editQEMU has QEMU started with its arguments changed by a pattern of bash's.
func (w *world) editQEMU(from, to string) {
	w.standIn("qemu-system-x86_64", fmt.Sprintf(`exec %s "${@/%s/%s}"`, findProgram("qemu-system-x86_64"), from, to))
}

// machineOfBox returns the processes around the VM of the sandbox "box", by their names.
func (w *world) machineOfBox() map[string][]int {
	found := map[string][]int{}
	for _, pid := range descendantsOf(w.listed("box").PID) {
		if comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); len(comm) >= 4 {
			found[string(comm[:4])] = append(found[string(comm[:4])], pid)
		}
	}
	if len(found["qemu"]) != 1 {
		w.t.Fatalf("want one QEMU among %v", found)
	}
	return found
}

func TestVMRefusesWhatItCannotBoot(t *testing.T) {
	w := newWorld(t).only("vm")
	kernel, modules, err := current.kernel()
	must(t, err)
	with := func(kernel, modules, rest string) result {
		w.configure(fmt.Sprintf("[vm]\nkernel = %q\nmodules = %q\n%s", kernel, modules, rest))
		return w.run("--", "touch", "ran").exits(125)
	}
	with("~/absent", modules, "").says("vm.kernel", "no such file")
	with(w.write("~/notes", strings.Repeat("text\n", 1000)), modules, "").says("neither a bzImage nor a vmlinux")
	with(kernel, "~/notes", "").says("vm.modules", "not a directory")
	must(t, os.Mkdir(w.path("~/empty"), 0o755))
	with(kernel, "~/empty", "").says("virtio_mmio is not in " + w.path("~/empty"))

	// One run could choose what the next one boots.
	must(t, os.Symlink(kernel, w.path("vmlinuz")))
	with("vmlinuz", modules, "").says("the sandbox could change the VM's kernel")
	must(t, os.Symlink(modules, w.path("modules")))
	with(kernel, "modules", "").says("the sandbox could change the VM's modules")

	cloud, cloudModules, err := findKernel("cloud")
	must(t, err)
	with(cloud, cloudModules, `share = "9p"`).says("shares files by 9p", "9pnet_virtio is not in")
	if current.user == "user" {
		must(t, os.Chmod(w.path("~/notes"), 0))
		with("~/notes", modules, "").says("permission denied", "copy it")
		if kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0); err != nil {
			with(kernel, modules, `accel = "kvm"`).says("needs KVM", `vm.accel = "tcg"`)
		} else {
			must(t, kvm.Close())
		}
	}
	w.lacks("ran")
}

func TestVMShowsTheConsoleOfAFailedBoot(t *testing.T) {
	w := newWorld(t, anyShare).only("vm")
	w.editQEMU(" quiet ", " quiet rdinit=\\/absent ")
	w.run("--name", "box", "--", "true").exits(125).says("ended before it was ready", "Kernel panic", "paddock logs box --console")
	w.cli("logs", "box", "--console").ok().shows("Kernel panic")
	w.cli("logs", "box").ok().shows("Kernel panic")

	w.standIn("qemu-system-x86_64", `printf '%0200d\n' {1..2000}; printf 'last \e[2Jwords\n'; exit 3`)
	r := w.up("other").exits(125).says(`last \x1b[2Jwords`, "status 3").omits("\x1b")
	r.check(len(r.stderr) < 5000, "want a short message")
	r = w.cli("logs", "other", "--console").ok().shows(`last \x1b[2Jwords`).omits("\x1b")
	r.check(len(r.stdout) > 60<<10 && len(r.stdout) < 130<<10, "want the console's end alone")
}

func TestVMTakesItsProgramsFromTrustedPlacesAndFallsBackTo9p(t *testing.T) {
	w := newWorld(t).only("vm-9p")
	w.configure("[vm]\nshare = \"auto\"")
	const inC = "# -o sandbox=namespace|chroot\n"
	w.standIn("virtiofsd", inC+"echo this one is broken; exit 1")
	w.write("bin/qemu-system-x86_64", "#!/usr/bin/env bash\nexit 1\n")
	w.setenv("PATH", w.path("bin")+":"+w.getenv("PATH"))
	w.run("--name", "box", "--", "grep", " /usr ", "/proc/mounts").ok().shows(" 9p ").says("virtiofs has failed", "this one is broken")
	w.cli("logs", "box", "--console").ok().shows("this one is broken")

	w.configure("[vm]\nshare = \"virtiofs\"")
	w.run("--", "true").exits(125).says("this one is broken")

	w.configure("[vm]\nshare = \"auto\"")
	w.standIn("qemu-system-x86_64", `[[ $* = *virtio-9p* ]] && echo no 9p here || sleep 100; exit 1`)
	w.run("--", "true").exits(125).says("with virtiofs", "this one is broken", "with 9p", "no 9p here")

	// The one in Rust cannot confine itself for an ordinary user.
	w.configure("[vm]\nshare = \"virtiofs\"")
	w.standIn("virtiofsd", "exit 1")
	w.run("--", "true").exits(125).says("only for root")
}

func TestVMClockFollowsTheHost(t *testing.T) {
	w := newWorld(t).only("vm-virtiofs")
	// An emulated counter runs on while QEMU is stopped. So that the VM loses time, as over
	// a host's sleep, its kernel is told that the counter is about a third faster than it is.
	w.standIn("qemu-system-x86_64", fmt.Sprintf(`[[ $* =~ tsc_early_khz=([0-9]+) ]]; rate=${BASH_REMATCH[1]}
exec %s "${@/khz=$rate/khz=$((rate * 4 / 3))}"`, findProgram("qemu-system-x86_64")))
	w.up("box").ok()
	// read returns the VM's clock, and when that says it has booted.
	read := func() (now time.Time, booted float64) {
		fields := strings.Fields(w.in("box", "date +%s.%N; read up _ < /proc/uptime; echo $up").ok().stdout)
		seconds, _ := strconv.ParseFloat(fields[0], 64)
		up, _ := strconv.ParseFloat(fields[1], 64)
		return time.Unix(0, int64(seconds*1e9)), seconds - up
	}
	_, first := read()
	qemu := w.machineOfBox()["qemu"][0]
	must(t, syscall.Kill(qemu, syscall.SIGSTOP))
	time.Sleep(12 * time.Second)
	must(t, syscall.Kill(qemu, syscall.SIGCONT))
	eventually(t, "the clock has made up the three seconds", func() bool {
		before := time.Now()
		now, booted := read()
		return booted-first > 2 && now.After(before.Add(-time.Second)) && now.Before(time.Now().Add(time.Second))
	})
}

func TestVMEndsAtItsTimeLimitEvenIfQEMUIsStopped(t *testing.T) {
	w := newWorld(t).only("vm-9p")
	p := w.launch(w.sandboxed("--name", "box", "--time", "20s", "--", "sh", "-c", "echo ready; sleep 1000")).expect("ready")
	qemu := w.machineOfBox()["qemu"][0]
	must(t, syscall.Kill(qemu, syscall.SIGSTOP))
	p.wait().exits(124).says("time limit")
	if state := stateOf(qemu); state != "" {
		t.Fatalf("QEMU is left, in the state %s", state)
	}
}
