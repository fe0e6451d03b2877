package vm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
)

const (
	mib = 1 << 20
	// overhead is what the kernel, the init and the guest take, apart from the tables of pages.
	overhead = 112 * mib
	// nobody is how the outer sandbox shows every user and group but the caller's.
	nobody = 65534
)

// machine is all that has been decided about one VM.
type machine struct {
	backend.Config
	// plan is the sandbox's own, in terms of the host's files.
	plan plan.Plan
	boot link.Boot
	// programs finds the host's programs, outside what the sandbox can write.
	programs hostcmd.Runner
	qemu     string
	kernel   kernel
	emulated bool
	cpus     int
	memory   uint64
	// patience is how many seconds the boot may take.
	patience int
	// system is what the outer sandbox shows for QEMU and the file servers to run.
	system hostpath.Tree[bool]
	// launched says that a boot has been tried.
	launched bool

	// disks appear in order, as /dev/vda and on.
	disks []disk
	// modules are needed besides those that every VM has.
	modules []string
	// env holds the image's variables.
	env []string
	// closers run in reverse, once the VM has ended or has failed to start.
	closers []func()
}

// disk is a raw file on the host. The VM gets time to write out to a writable one before it is stopped.
type disk struct {
	path     string
	writable bool
	// scratch says that what is written to it goes with the VM.
	scratch bool
}

func newMachine(config backend.Config, p plan.Plan) (*machine, error) {
	if runtime.GOARCH != "amd64" {
		return nil, fmt.Errorf("the vm back end exists only for x86-64, and this is %s\nuse --backend container", runtime.GOARCH)
	}
	m := &machine{
		Config: config, plan: p, boot: caller(), emulated: config.Policy.Isolation.VM.Accel.Value == "tcg",
		programs: hostcmd.Runner{Environ: config.Environ, Writable: writableIn(p, config.Workspace)},
	}
	var err error
	if m.qemu, err = m.findProgram("qemu-system-x86_64"); err != nil {
		return nil, fmt.Errorf("the vm back end needs QEMU: %w\ninstall it (the package qemu-system-x86), or use another back end", err)
	}
	if m.kernel, err = m.findKernel(); err != nil {
		return nil, err
	}
	if !m.emulated {
		if err := checkKVM(); err != nil {
			return nil, err
		}
	}
	m.size()
	return m, nil
}

func (m *machine) close() {
	for _, closer := range slices.Backward(m.closers) {
		closer()
	}
	m.closers = nil
}

func checkKVM() error {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err == nil {
		return device.Close()
	}
	advice := "turn virtualisation on in the firmware"
	if errors.Is(err, os.ErrPermission) {
		advice = "join the group that owns it (sudo usermod -aG kvm $USER) and log in again"
	}
	return fmt.Errorf("the vm back end needs KVM: %w\n%s, or set vm.accel = \"tcg\" for slow emulation", err, advice)
}

// size turns the limits into a machine. Memory is taken from the host only as it is used.
func (m *machine) size() {
	limits := m.Policy.Limits
	m.cpus, m.memory, m.patience = min(runtime.NumCPU(), 8), 8<<30, 20
	if m.emulated {
		// Each processor and each gigabyte slows an emulated boot.
		m.cpus, m.memory, m.patience = 1, 2<<30, 180
	}
	var host unix.Sysinfo_t
	if unix.Sysinfo(&host) == nil {
		m.memory = min(m.memory, host.Totalram*uint64(host.Unit)/2)
	}
	if cpus := limits.CPUs.Value; cpus > 0 {
		m.cpus = int(min(math.Ceil(cpus), float64(runtime.NumCPU()), 255))
		if cpus < float64(m.cpus) {
			m.boot.MilliCPUs = max(uint64(cpus*1000), 10)
		}
	}
	if memory := uint64(limits.Memory.Value); memory > 0 {
		m.memory = memory + memory/64 + overhead
	}
	m.boot.Pids = uint64(min(limits.Pids.Value, 1<<22-1)) // the kernel takes no more
}

// caller describes what a command would inherit from this process.
func caller() link.Boot {
	boot := link.Boot{UID: uint64(os.Geteuid()), GID: uint64(os.Getegid()), Umask: 0o022}
	boot.Hostname, _ = os.Hostname()
	// The VM's kernel then lets through what another group allows, and the host's decides.
	if groups, _ := os.Getgroups(); slices.ContainsFunc(groups, func(group int) bool { return group != os.Getegid() }) {
		boot.Groups = []uint64{nobody}
	}
	// To ask with umask(2) would change it for every thread.
	status, _ := os.ReadFile("/proc/self/status")
	if _, rest, ok := strings.Cut(string(status), "\nUmask:\t"); ok && len(rest) > 4 {
		boot.Umask, _ = strconv.ParseUint(rest[:4], 8, 32)
	}
	var files, stack syscall.Rlimit
	_, _ = syscall.Getrlimit(unix.RLIMIT_NOFILE, &files), syscall.Getrlimit(unix.RLIMIT_STACK, &stack)
	const mostFiles = 1 << 20 // a kernel's own default bound
	boot.Files = link.Rlimit{Soft: min(files.Cur, mostFiles), Hard: min(files.Max, mostFiles)}
	// Go has raised the soft limit, and only a child gets back the one that the user set.
	said, _ := hostcmd.Runner{Writable: func(string) bool { return true }}.Output(context.Background(), []string{"/bin/sh", "-c", "ulimit -Sn"}, nil)
	if soft, err := strconv.ParseUint(strings.TrimSpace(string(said)), 10, 64); err == nil {
		boot.Files.Soft = min(soft, boot.Files.Hard)
	}
	boot.Stack = link.Rlimit{Soft: stack.Cur, Hard: stack.Max}
	return boot
}
