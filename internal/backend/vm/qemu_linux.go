package vm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/vminit"
	"github.com/paddock/paddock/internal/vminit/slack"
)

// QEMU's descriptors, as link.Launch gives them.
const (
	linkFD        = 3
	firstServerFD = 4
)

// BareCommand returns the command line that boots a policy's kernel as a sandbox does, but
// with no devices, to /init in the given initramfs. QEMU ends when that init reboots or
// exits. It is what a cold start is measured against.
func BareCommand(config backend.Config, initramfs string) ([]string, error) {
	m, err := newMachine(config, plan.Plan{})
	if err != nil {
		return nil, err
	}
	kernel, err := m.bootable()
	return m.bareCommand(kernel, initramfs), err
}

// bareCommand is a machine with a console on standard output, and no network or monitor.
func (m *machine) bareCommand(kernel, initramfs string) []string {
	accel := []string{"-accel", "kvm", "-cpu", "host"}
	if m.emulated {
		// Without the features that are slower to emulate than to do without.
		accel = []string{"-accel", "tcg", "-cpu", "max,erms=off,la57=off"}
	}
	size := fmt.Sprint(m.memory/mib, "M")
	return slices.Concat([]string{m.qemu}, accel, []string{
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-machine", "microvm,acpi=on,rtc=on,memory-backend=memory", "-smp", strconv.Itoa(m.cpus),
		// Shared, for virtiofsd.
		"-m", size, "-object", "memory-backend-memfd,id=memory,share=on,size=" + size,
		"-global", "virtio-mmio.force-legacy=false",
		"-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console",
		"-kernel", kernel, "-initrd", initramfs, "-append", strings.Join(m.kernelOptions(), " "),
	})
}

func (m *machine) command(s share) []string {
	args := slices.Concat(m.bareCommand(kernelPath, initramfsPath), s.devices(), []string{
		"-chardev", fmt.Sprint("socket,id=link,fd=", linkFD),
		"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=link,nr=1",
	})
	for i, disk := range m.disks {
		mode := "readonly=on"
		if disk.writable {
			// When the host's disk is full, QEMU would otherwise pause for good.
			mode = "discard=unmap,werror=report"
		}
		if disk.scratch {
			mode += ",cache=unsafe"
		}
		args = append(args, "-drive", fmt.Sprintf("if=none,id=disk%d,format=raw,file=%s,%s", i, diskPath(i), mode),
			"-device", fmt.Sprintf("virtio-blk-device,drive=disk%d,serial=disk%[1]d", i))
	}
	return args
}

func (m *machine) kernelOptions() []string {
	options := []string{
		"console=ttyS0", "quiet", "panic=-1", "reboot=t",
		// What this machine has no use for.
		"pci=off", "i8042.noaux", "i8042.nokbd", "8250.nr_uarts=1", "no_timer_check", "cryptomgr.notests", "audit=0",
		"lsm=landlock,yama", "rcupdate.rcu_expedited=1",
		"rootfstype=ramfs", // quicker to fill than a tmpfs
		"initcall_blacklist=trace_eval_init,tracer_init_tracefs,init_kprobe_trace,init_blk_tracer,slab_sysfs_init," +
			"crypto_kdf108_init,blake2s_mod_init,pci_arch_init," +
			// The first of these would parse the description of every type in the kernel, for BPF.
			"cubictcp_register,bpf_tcp_ca_kfunc_init,kfunc_init,bpf_prog_test_run_init,bpf_key_sig_kfuncs_init,bpf_rstat_kfunc_init",
	}
	if m.emulated {
		// The kernel's own measurement often fails under emulation, and the boot then hangs.
		options = append(options, fmt.Sprint("tsc_early_khz=", counterKHz()), "tsc=reliable")
		// The kernel's defences of itself cost most here, and an emulator is no safe boundary anyway.
		options = append(options, "mitigations=off", "init_on_alloc=0", "rodata=off")
		if m.cpus == 1 {
			options = append(options, slack.Variable+"=1")
		}
	}
	return append(options, "--", vminit.RoleInit)
}
