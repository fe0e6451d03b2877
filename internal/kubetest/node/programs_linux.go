package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/kubetest"
)

// lacks says why no node can run on this machine.
func lacks() error {
	if os.Getuid() != 0 || runtime.GOARCH != "amd64" {
		return errors.New("needs root, on an amd64 machine")
	}
	if _, err := os.Stat(kubetest.Program("kubelet")); err != nil {
		return errors.New("needs the programs that .ci/kubernetes installs")
	}
	for _, name := range []string{"qemu-system-x86_64", "virtiofsd", "busybox", "depmod", "mke2fs", "ip", "iptables-nft-restore", "containerd", "runc", "ptp"} {
		if findProgram(name) == "" {
			return fmt.Errorf("needs %s, which .ci/packages installs", name)
		}
	}
	_, _, err := findKernel()
	return err
}

// findProgram looks only in /usr, which the machine has too.
func findProgram(name string) string {
	for _, dir := range []string{"/usr/bin", "/usr/sbin", "/usr/lib/qemu", "/usr/lib/cni"} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

func run(program string, args ...string) error {
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s\n%s", program, err.Error(), out)
	}
	return nil
}

// daemon prepares a program that writes to a log of its own.
func daemon(n *kubetest.Node, program string, args ...string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", append([]string{"-c", `exec "$@" >>"$0" 2>&1`, filepath.Join(n.Dir, filepath.Base(program)+".log"), program}, args...)...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{"GOGC=400"}, n.Dir, &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// keep runs a program for good. On a busy machine it can give up on a deadline of its own.
func keep(n *kubetest.Node, program string, args ...string) {
	go func() {
		for {
			fmt.Fprintf(os.Stderr, "node: %s has ended (%v), and starts again\n", filepath.Base(program), daemon(n, program, args...).Run())
			time.Sleep(time.Second)
		}
	}()
}

// await tries until it succeeds.
func await(what string, try func() error) error {
	for deadline := time.Now().Add(kubetest.Patience); ; time.Sleep(250 * time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s: %w", what, err)
		}
	}
}

func endsOfLogs(n *kubetest.Node) string {
	var ends strings.Builder
	logs, _ := filepath.Glob(filepath.Join(n.Dir, "*.log"))
	for _, log := range logs {
		data, _ := os.ReadFile(log)
		fmt.Fprintf(&ends, "== %s\n%s\n", filepath.Base(log), data[max(0, len(data)-2000):])
	}
	return ends.String()
}
