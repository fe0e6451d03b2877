package conformance

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/approval"
)

func TestEveryThreadIsConfined(t *testing.T) {
	w := newWorld(t, sharesPod)
	sh := w.shell()
	const none = "0000000000000000"
	sh(`grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status`).ok().prints(
		fmt.Sprintf("CapInh:\t%s\nCapPrm:\t%[1]s\nCapEff:\t%[1]s\nCapBnd:\t%[1]s\nCapAmb:\t%[1]s\nNoNewPrivs:\t1\nSeccomp:\t2\n", none))
	sh(`set -- /proc/1/task/*/status; [ $# -gt 1 ] && grep -hE '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp:)' "$@" | sort -u`).ok().prints(
		fmt.Sprintf("CapAmb:\t%s\nCapEff:\t%[1]s\nCapInh:\t%[1]s\nCapPrm:\t%[1]s\nNoNewPrivs:\t1\nSeccomp:\t2\n", none))
}

func TestNamespacesAreItsOwn(t *testing.T) {
	w := newWorld(t)
	sh := w.shell()
	const list = "cd /proc/self/ns; readlink user mnt pid net ipc uts"
	if w.on("container") { // only a rootless engine has a user namespace
		sh(list).ok().shows("uts:[").omits(strings.Fields(w.host(list))[1:]...)
	} else if !w.on("vm") { // another kernel gives its own namespaces the same numbers
		sh(list).ok().shows("user:[", "uts:[").omits(strings.Fields(w.host(list))...)
	}
	sh("id -u; id -g").ok().prints(w.host("id -u; id -g"))

	host := w.launch(w.command(w.sleeper(), "1000"))
	w.host(fmt.Sprint("kill -0 ", host.cmd.Process.Pid))
	sh(fmt.Sprint("kill -0 ", host.cmd.Process.Pid)).fails()
	sh("cat /proc/[0-9]*/cmdline").ok().omits("1000")
}

func TestGuestIsOutOfReach(t *testing.T) {
	w := newWorld(t, sharesPod)
	sh := w.shell()
	sh(`for s in $(seq 64); do kill -$s 1; done; kill -KILL -1; sleep 0.1; echo alive`).ok().prints("alive\n")
	// A signal with its default action gets through now and then, so none that is fatal may have it.
	var ignored, caught uint64
	masks := sh("grep -E '^Sig(Ign|Cgt)' /proc/1/status | cut -f2").ok()
	_, err := fmt.Sscanf(masks.stdout, "%x\n%x", &ignored, &caught)
	const harmless = 1<<(unix.SIGKILL-1) | 0x3f<<(unix.SIGCHLD-1) // and from SIGCHLD to SIGTTOU
	masks.check(err == nil && ^(ignored|caught|harmless) == 0, "want every other signal ignored or caught")
	sh("exec probe try read-init").fails().says("environ: permission denied", "fd/0: permission denied")
	sh("cat /proc/$$/environ && readlink /proc/$$/fd/0").ok()
	sh("chmod 755 /run/paddock/paddock").fails().says("Read-only")
	if !w.on("container", "kubernetes") { // an engine's covers are made of files that stay outside
		sh("chmod 700 /run/paddock/.private; ls /run/paddock/.private/stage").fails().says("Read-only", "Permission denied")
	}
}

func TestNestedUserNamespacesAreRefused(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	w.need("unshare")
	sh := w.shell()
	w.host("probe try user-namespace; unshare --user true")
	sh("probe try user-namespace").fails().says("not permitted")
	sh("unshare --user true").fails().says("not permitted")
}

func TestSetuidModesAreRefused(t *testing.T) {
	w := newWorld(t)
	sh := w.shell()
	const find = "find . -type f -perm /6000"
	for _, attempt := range []string{"chmod-setuid", "fchmod-setgid", "create-setuid", "openat2-setuid", "mknod-setuid"} {
		w.write(attempt, "")
		script := "probe try " + attempt + " " + attempt
		sh(script).fails()
		w.hostStatus(find).ok().prints("")
		w.hostStatus(script + "; " + find + " -print -delete").ok().shows(attempt)
	}
	sh("touch plain; chmod 1755 plain").ok()
	w.hostStatus("stat -c %a plain").prints("1755\n")
}

func TestKeyringsAreRefused(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	sh := w.shell()
	sh("probe try keyring").fails().says("not implemented")
	sh("probe try io-uring").fails().says("not implemented")
	if keys := sh("cat /proc/keys").prints(""); !w.on("container", "kubernetes") { // an engine shows it as empty
		keys.fails()
	}
	if w.hostStatus("probe try keyring || probe try io-uring").status != 0 {
		t.Skip("this machine has neither keyrings nor io_uring, so there is no control")
	}
}

func TestGuestCannotBeTracedOrRewritten(t *testing.T) {
	w := newWorld(t, manyStarts).only("native")
	sh := w.shell()
	sh("probe try trace-init").fails().says("not permitted")
	sh("probe try trace-child").ok()
	sh("true </proc/1/mem").fails().says("Permission denied")
	sh("true </proc/$$/mem").ok()
	sh("true >>/proc/1/mem").fails() // for root, all of /proc is read-only
	sh("true >>/proc/1/exe").fails().says("Permission denied")
}

func TestLargeSurfacesOfTheKernelAreRefused(t *testing.T) {
	w := newWorld(t, manyStarts).only("native")
	sh := w.shell()
	for _, attempt := range []string{"bpf", "perf", "userfaultfd"} {
		sh("probe try " + attempt).fails().says("not permitted")
		// Before Linux 5.19, a host that closes bpf to ordinary users refuses every command of it.
		if outside := w.hostStatus("probe try " + attempt); attempt != "bpf" || os.Getuid() == 0 {
			outside.omits("not permitted")
		}
	}
}

func TestProgramsOf32BitsAreKilled(t *testing.T) {
	w := newWorld(t, manyStarts).only("native")
	const base, start = 0x10000, 52 + 32
	exit7 := []byte{0xb8, 1, 0, 0, 0, 0xbb, 7, 0, 0, 0, 0xcd, 0x80}
	var program []byte
	for _, part := range []any{
		elf.Header32{
			Ident: [16]byte{0x7f, 'E', 'L', 'F', 1, 1, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_386), Version: 1,
			Entry: base + start, Phoff: 52, Ehsize: 52, Phentsize: 32, Phnum: 1,
		},
		elf.Prog32{Type: uint32(elf.PT_LOAD), Vaddr: base, Filesz: start + 12, Memsz: start + 12, Flags: uint32(elf.PF_R | elf.PF_X), Align: 0x1000},
		exit7,
	} {
		var err error
		program, err = binary.Append(program, binary.LittleEndian, part)
		must(t, err)
	}
	must(t, os.WriteFile(w.path("old"), program, 0o755))
	if runtime.GOARCH != "amd64" || w.hostStatus("./old").status != 7 {
		leaveOut(t, "this machine runs no program for the 386")
	}
	w.sh("ulimit -c 0; exec ./old").exits(128 + int(unix.SIGSYS))
}

func TestMountsAndTheNetworkHoldWhilePaddockIsStopped(t *testing.T) {
	w := newWorld(t, manyStarts).only("native")
	s := w.serveTCP("127.0.0.1", greetClient)
	w.write("kept", "original")
	p := w.start(`echo ready; until [ -e go ]; do sleep 0.02; done
echo changed >kept; timeout 1 probe net-drop tcp `+s.at("b.test")+`; timeout 1 probe net-drop tcp `+s.at("127.0.0.1")+`; touch tried
read _; probe net-talk tcp `+s.at("a.test")+` </dev/null`, pinned("--readonly", "kept", "--allow", "a.test")...).expect("ready").signal(unix.SIGSTOP)
	eventually(t, "paddock is stopped", func() bool { return stateOf(p.cmd.Process.Pid) == "T" })
	w.write("go", "")
	eventually(t, "it has tried", func() bool { return w.exists("tried") })
	w.holds("kept", "original")
	w.saw(s, 0)
	p.signal(unix.SIGCONT).send("\n").wait().ok().shows("hello")
	w.saw(s, 1)
}

func TestCommandCannotAnswerThroughTheControlAPI(t *testing.T) {
	w := newWorld(t, manyStarts).only("native")
	s := w.serveTCP("127.0.0.1", greetClient)
	w.watch()
	w.up("box", pinned("--read", "~")...).ok()
	asking := w.launch(w.paddock("exec", "box", "--", "probe", "net-talk", "tcp", s.at("a.test")))
	id := w.question(approval.Waiting, 1).ID
	socket := w.path("~/.local/state/paddock/v1/sandboxes/box/control.sock")
	w.host("test -S " + socket)
	w.in("box", "probe unix-dial "+socket).fails()
	w.in("box", "/run/paddock/paddock approvals allow "+id).exits(125)
	w.question(approval.Waiting, 1)
	w.saw(s, 0)
	w.cli("approvals", "allow", id).ok()
	asking.wait().ok().prints("hello\n")
}

// The control of TestCommandCannotTypeIntoTheTerminal. A kernel that has dropped the call gives another error than the filter does.
func TestOnlyTheFilterForbidsTyping(t *testing.T) {
	w := newWorld(t, hostSide).only("native")
	s := w.screen().enter("probe try type; echo outside=$((6 * 7))").await("outside=42")
	result{t: t, stdout: s.text()}.omits("not permitted", "not found", "inappropriate ioctl")
}

func TestKernelSettingsAreReadOnly(t *testing.T) {
	w := newWorld(t, sharesPod)
	sh := w.shell()
	// The control is a mount that is not read-only. Nothing is written to the kernel.
	const flags = `awk '$5 == "%s" { last = $6 } END { print substr(last, 1, 2) }' /proc/self/mountinfo`
	sh(fmt.Sprintf(flags, "/dev/shm")).prints("rw\n")
	sh(fmt.Sprintf(flags, "/sys")).omits("rw")
	sh("find /proc/sys /sys/kernel -type f -writable 2>/dev/null; cat /proc/sys/kernel/ostype").ok().prints("Linux\n")
	sh("touch /new /run/paddock/new /usr/new /etc/new 2>&1 | grep -c Read-only").prints("4\n")
	if !w.on("container", "kubernetes") { // an engine's /dev is a tmpfs of the container's own
		sh("touch /dev/new").fails().says("Read-only")
		sh("chmod 666 /dev/null").fails()
	}
	sh("echo x > /dev/null && head -c 3 /dev/zero | wc -c").ok().prints("3\n")
}

// greeter serves a Unix socket on the host, and counts its clients.
func (w *world) greeter(address string) *atomic.Int32 {
	w.t.Helper()
	listener, err := net.Listen("unix", address)
	must(w.t, err)
	w.t.Cleanup(func() { _ = listener.Close() })
	clients := new(atomic.Int32)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			clients.Add(1)
			_, _ = io.WriteString(conn, "from the host\n")
			_ = conn.Close()
		}
	}()
	return clients
}

func TestHostSocketsAreUnreachable(t *testing.T) {
	for _, kernel := range []string{"", "landlock"} {
		t.Run("without="+kernel, func(t *testing.T) {
			w := newWorld(t, detail)
			if kernel != "" {
				w.without(kernel)
			}
			must(t, os.Mkdir(w.path("~/shown"), 0o755))
			for _, address := range []string{w.path("in workspace"), w.path("~/shown/s"), w.path("~/s"), w.root + "/s", "@" + w.root} {
				clients := w.greeter(address)
				w.run("--read", "~/shown", "--", "probe", "unix-dial", address).fails()
				if clients.Load() != 0 {
					t.Fatalf("%s had a client", address)
				}
				w.finish(w.command(binDir+"/probe", "unix-dial", address)).ok().prints("from the host\n")
			}
			w.run("--", "probe", "unix-pair", "own").ok().prints("hello\n")
		})
	}
}

func TestMountsHoldWithoutLandlock(t *testing.T) {
	w := newWorld(t, detail)
	w.without("landlock")
	w.write("~/notes/a", "original")
	w.sh("echo changed > ~/notes/a", "--read", "~/notes").fails()
	w.holds("~/notes/a", "original")
	w.sh("echo changed > ~/notes/a", "--write", "~/notes").ok()
	w.holds("~/notes/a", "changed\n")
}

func TestUmaskAndLimitsPassThrough(t *testing.T) {
	w := newWorld(t)
	r := w.hostStatus("umask 077; ulimit -Sn 321; paddock run -- sh -c 'umask; ulimit -Sn; cat /etc/hosts > /dev/null'").ok().shows("0077\n")
	if !w.on("container") { // its ulimits are the engine's
		r.prints("0077\n321\n")
	}
}
