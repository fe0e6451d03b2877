package main

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/kubetest"
)

//go:embed machine
var machineFiles embed.FS

// machineDir is /mnt/host/machine to the machine.
func machineDir(n *kubetest.Node) string { return filepath.Join(n.Dir, "share", "machine") }

func findKernel() (dir, release string, err error) {
	dir = filepath.Join(cmp.Or(os.Getenv("PADDOCK_TEST_KERNELS"), "/opt/paddock-ci/kernels"), "cloud")
	releases, err := os.ReadDir(dir + "/lib/modules")
	if err != nil || len(releases) != 1 {
		return "", "", errors.New("needs the kernels that .ci/kernels unpacks, in PADDOCK_TEST_KERNELS")
	}
	return dir, releases[0].Name(), nil
}

func startMachine(n *kubetest.Node) error {
	kernel, release, err := findKernel()
	if err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(n.Dir, "share"), machineFiles); err != nil {
		return err
	}
	if err := run("bash", filepath.Join(machineDir(n), "prepare"), n.Dir, kernel, release, kubetest.Program("kubelet")); err != nil {
		return err
	}
	for attempt := range boots {
		if err = boot(n, kernel, release, attempt); !errors.Is(err, errBadBoot) {
			break
		}
		fmt.Fprintln(os.Stderr, "node:", err)
	}
	return err
}

// kernelOptions leave out what costs most under emulation: the kernel's defences of itself, and
// a huge page that is cleared for each Go program. The second processor is started late.
const kernelOptions = "console=ttyS0 apic=verbose panic=-1 reboot=t pci=off maxcpus=1 cryptomgr.notests nowatchdog transparent_hugepage=never " +
	"mitigations=off init_on_alloc=0 rodata=off hardened_usercopy=off randomize_kstack_offset=off nokaslr norandmaps audit=0 apparmor=0 " +
	"no_timer_check tsc=reliable tsc_early_khz="

// boots is how many are tried. On a busy host the kernel can measure its timer wrongly, and then do nothing but serve it.
const boots = 10

var errBadBoot = errors.New("a boot is given up")

func boot(n *kubetest.Node, kernel, release string, attempt int) error {
	// The file server locks its socket's name, and the last one may not have ended yet.
	socket, console := filepath.Join(n.Dir, fmt.Sprint("files-", attempt)), filepath.Join(n.Dir, "console.log")
	var limit unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit), os.RemoveAll(console)); err != nil {
		return err
	}
	files := daemon(n, findProgram("virtiofsd"), "--socket-path="+filepath.Base(socket), "-o", "cache=always,source="+filepath.Join(n.Dir, "share"), fmt.Sprint("--rlimit-nofile=", limit.Max))
	if err := files.Start(); err != nil {
		return err
	}
	if err := await("virtiofsd", func() error { return unix.Access(socket, unix.F_OK) }); err != nil {
		return err
	}
	qemu := daemon(n, findProgram("qemu-system-x86_64"),
		"-M", "microvm,memory-backend=memory,rtc=on", "-accel", "tcg,tb-size=1024", "-cpu", "qemu64", "-smp", "2", "-m", "4G",
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-global", "virtio-mmio.force-legacy=false",
		"-object", "memory-backend-memfd,id=memory,size=4G,share=on",
		"-chardev", "socket,id=files,path="+filepath.Base(socket), "-device", "vhost-user-fs-device,chardev=files,tag=host",
		"-drive", "id=disk,file=disk,format=raw,if=none,cache=unsafe", "-device", "virtio-blk-device,drive=disk",
		"-netdev", "user,id=net,ipv6=off,hostfwd=tcp:127.0.0.1:10250-:10250,hostfwd=tcp:"+kubetest.ShellAddress+"-:2222", "-device", "virtio-net-device,netdev=net",
		"-serial", "file:console.log", "-kernel", kernel+"/boot/vmlinuz-"+release, "-initrd", "initramfs.cpio",
		"-append", kernelOptions+clockRate(),
	)
	if err := qemu.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- qemu.Wait() }()
	if err := watchBoot(console, exited); err != nil {
		// The file server is two processes, in a group of their own.
		_, _ = qemu.Process.Kill(), unix.Kill(-files.Process.Pid, unix.SIGKILL)
		_, _ = <-exited, files.Wait()
		return err
	}
	go func() {
		err := <-exited
		fmt.Fprintf(os.Stderr, "node: the machine has stopped (%v)\n%s", err, endsOfLogs(n))
		os.Exit(1)
	}()
	return nil
}

// watchBoot reads the console until machine/start has said its last.
func watchBoot(console string, exited <-chan error) error {
	// QEMU's timer runs at 1000 MHz.
	timer := regexp.MustCompile(`host bus clock speed is (\d+)\.`)
	size, grew := 0, time.Now()
	for ; time.Since(grew) < 90*time.Second; time.Sleep(200 * time.Millisecond) {
		said, _ := os.ReadFile(console)
		if len(said) > size {
			size, grew = len(said), time.Now()
		}
		if match := timer.FindSubmatch(said); match != nil {
			if mhz, _ := strconv.Atoi(string(match[1])); mhz < 700 || mhz > 1400 {
				return fmt.Errorf("%w: the kernel takes its timer for one of %d MHz", errBadBoot, mhz)
			}
		}
		switch {
		case bytes.Contains(said, []byte("start: done")):
			return nil
		case len(exited) > 0:
			return errors.New("the machine has stopped during its boot")
		}
	}
	return fmt.Errorf("%w: the console has fallen silent", errBadBoot)
}

// clockRate returns the processor's, in kHz. The kernel's own measurement often fails under
// emulation, and the boot then hangs.
func clockRate() string {
	if khz, err := os.ReadFile("/sys/devices/system/cpu/cpu0/cpufreq/base_frequency"); err == nil {
		return string(khz)
	}
	info, _ := os.ReadFile("/proc/cpuinfo")
	mhz := regexp.MustCompile(`cpu MHz\s*: (\d+)\.(\d{3})`)
	return string(mhz.Expand(nil, []byte("$1$2"), info, mhz.FindSubmatchIndex(info)))
}

func loadImages(n *kubetest.Node) error {
	if err := await("containerd", func() error { _, err := n.Shell("test -S /run/containerd/containerd.sock"); return err }); err != nil {
		return err
	}
	busybox := []string{kubetest.BusyboxLayer}
	return n.Load(map[string]kubetest.Image{
		"localhost/paddock-test-pause:1": {Layers: busybox, Config: v1.Config{Entrypoint: []string{"/bin/sleep", "inf"}, User: "65535:65535"}},
		kubetest.BusyboxImage:            {Layers: busybox, Config: v1.Config{Cmd: []string{"sh"}}},
		kubetest.HostImage:               {Layers: []string{kubetest.HostLayer}, Config: v1.Config{Cmd: []string{"bash"}}},
	})
}
