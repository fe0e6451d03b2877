package conformance

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// vmFileChecks does to shared files what a file server may get wrong.
const vmFileChecks = `
import fcntl, mmap, os, socket, sys
special = sys.argv[1]
with open("mapped", "w+b") as f:
    f.truncate(5)
    with mmap.mmap(f.fileno(), 5) as m:
        m[:] = b"hello"
first, second = open("lock", "w"), open("lock", "w")
fcntl.flock(first, fcntl.LOCK_EX)
try:
    fcntl.flock(second, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    print("locked")
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind(special + "/socket"); server.listen(); client.connect(special + "/socket")
print("connected")
os.mkfifo(special + "/fifo")
fifo = os.open(special + "/fifo", os.O_RDWR); os.write(fifo, b"piped"); print(os.read(fifo, 5).decode())
gone = os.open("gone", os.O_RDWR | os.O_CREAT); os.unlink("gone")
os.write(gone, b"unlinked"); print(os.pread(gone, 8, 0).decode())
os.mkdir("team/new")
`

func TestVMSharesFilesAsTheyAreOnTheHost(t *testing.T) {
	w := newWorld(t).only("vm")
	w.need("python3")
	// In one of QEMU's options this name would end the path.
	w.workspace = w.home + "/a,b=c é"
	w.dir = w.workspace
	w.write("checks.py", vmFileChecks)
	w.write("edited", "short\n")
	w.write("secret", "hidden\n")
	w.write("fixed/file", "fixed\n")
	w.write("~/private", "hidden\n")
	w.host("mkdir team; chmod g+s team")
	w.up("box", "--hide", "secret", "--readonly", "fixed").ok()

	special := "."
	if w.on("vm-9p") {
		special = "/tmp" // QEMU's server refuses to make sockets and FIFOs
	}
	w.in("box", "python3 -S checks.py "+special+"; cat edited; test ! -e added").ok().prints("locked\nconnected\npiped\nunlinked\nshort\n")
	w.holds("mapped", "hello")
	w.host("test -g team/new; echo 'much longer' > edited; echo new > added; rm mapped")
	w.in("box", "cat edited added; test ! -e mapped").ok().prints("much longer\nnew\n")

	// Commands get no way to the host but their files and the gateway.
	w.in("box", "echo own > /tmp/own; echo /sys/class/net/* /dev/* /proc/*/comm; cat /proc/*/comm").ok().
		shows("/sys/class/net/lo /dev/fd").omits("vport", "ttyS", "console", "kmsg", "kthreadd")

	w.in("box", "cat /proc/self/timerslack_ns").ok().prints("50000\n")

	// What the VM's root could reach is what the servers see.
	machine := w.machineOfBox()
	servers := slices.Concat(machine["virt"], machine["qemu"])
	if want := map[bool]int{true: 1, false: 3}[w.on("vm-9p")]; len(servers) != want {
		t.Fatalf("want %d servers among %v", want, machine)
	}
	for _, pid := range servers {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		must(t, err)
		for _, want := range []string{"CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"} {
			if !strings.Contains(string(status), want) {
				t.Errorf("want %q in\n%s", want, status)
			}
		}
	}
	shared := fmt.Sprintf("/proc/%d/root/vm/files", machine["qemu"][0])
	w.holds(shared+w.path("edited"), "much longer\n")
	for _, path := range []string{w.path("secret"), w.path("~/private"), "/tmp/own", "/proc/self/status"} {
		if data, _ := os.ReadFile(shared + path); len(data) > 0 {
			t.Errorf("the file server can read %s", path)
		}
	}
	must(t, os.WriteFile(shared+w.path("edited"), nil, 0))
	if os.WriteFile(shared+w.path("fixed/file"), nil, 0) == nil {
		t.Error("the file server can write to a read-only file")
	}
	w.holds("fixed/file", "fixed\n")
}

func TestVMReadsMoreFilesThanItsServerHasDescriptors(t *testing.T) {
	w := newWorld(t).only("vm-virtiofs")
	w.need("prlimit")
	w.wrapper = []string{"prlimit", "--nofile=1024"}
	w.host("mkdir many; cd many; seq 1500 | xargs touch")
	const count = "find many -type f -empty | wc -l; find /usr/share -type f -size +0 | head -n 2500 | wc -l"
	w.sh(count).ok().prints(w.host(count)).silent()
}

func TestVMKeepsTheStoresOfAProcessThatItEnds(t *testing.T) {
	w := newWorld(t).only("vm")
	w.need("python3")
	w.write("mapped", "-----")
	w.write("store.py", `
import mmap, os, time
done, tell = os.pipe()
if os.fork() == 0:
    os.setsid(); os.closerange(0, 3)
    m = mmap.mmap(os.open("mapped", os.O_RDWR), 5)
    m[:] = b"hello"
    os.write(tell, b".")
    time.sleep(1000)
os.read(done, 1)
`)
	w.sh("python3 -S store.py").ok()
	w.holds("mapped", "hello")
}
