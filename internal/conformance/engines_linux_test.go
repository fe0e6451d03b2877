package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// hostEngine is PID 1 of an engine's pass, which also has its own mounts. It sets
// the engine up and runs the tests. When it ends, for whatever reason, the kernel
// ends the daemon, the containers and Podman's pause process with it.
func hostEngine() error {
	unix.Umask(0o022)
	if err := hideMachinesEngines(); err != nil {
		return err
	}
	start := startDocker
	if current.name == "podman" {
		start = configurePodman
	}
	if err := start(); err != nil {
		return err
	}
	files, err := busyboxTar()
	if err != nil {
		return err
	}
	load := engineCommand("import", "--change", "ENV PATH=/bin", "-", busyboxImage)
	load.Stdin = bytes.NewReader(files)
	if out, err := load.CombinedOutput(); err != nil {
		return fmt.Errorf("import busybox: %w\n%s", err, out)
	}

	tests := exec.Command(os.Args[0], os.Args[1:]...)
	tests.Env, tests.Stdout, tests.Stderr = append(os.Environ(), stageVariable+"=enter"), os.Stdout, os.Stderr
	if err := tests.Start(); err != nil {
		return err
	}
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil) // orphans too
		switch {
		case err != nil && !errors.Is(err, unix.EINTR):
			return err
		case pid == tests.Process.Pid && status.Exited():
			os.Exit(status.ExitStatus())
		case pid == tests.Process.Pid:
			return fmt.Errorf("the tests were ended by %v", status.Signal())
		}
	}
}

// hideMachinesEngines gives the pass its own copy of each place where an engine
// looks or writes. So the engine needs no variable, and every world finds it
// whatever its HOME and PATH, but no test can reach the machine's own.
func hideMachinesEngines() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	err := errors.Join(
		unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""),
		unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777"),
	)
	for _, dir := range []string{"/etc", "/var/lib"} {
		if err != nil {
			break
		}
		upper, work := "/run/overlays"+dir+"/upper", "/run/overlays"+dir+"/work"
		err = errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755),
			unix.Mount("overlay", dir, "overlay", 0, "lowerdir="+dir+",upperdir="+upper+",workdir="+work))
	}
	if err != nil {
		return fmt.Errorf("mount the pass's own directories: %w", err)
	}
	// Shared again, as on most machines, but only within the pass.
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "")
}

// engineCommand prepares the engine's client, as the pass's user.
func engineCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(findProgram(current.name), args...)
	cmd.Env = []string{"PATH=" + systemPath, "HOME=" + passDir}
	if current.user == "user" {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: unprivileged, Gid: unprivileged}}
	}
	return cmd
}

// cgroupName is the parent of the cgroups of a pass's Docker containers.
func cgroupName(passDir string) string {
	return filepath.Base(filepath.Dir(passDir)) + "-" + filepath.Base(passDir)
}

// removeCgroups removes what a pass's Docker has left, which no namespace holds.
func removeCgroups(passDir string) {
	for _, depth := range []string{"/*", ""} {
		for _, hierarchy := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/*/"} {
			dirs, _ := filepath.Glob(hierarchy + cgroupName(passDir) + depth)
			for _, dir := range dirs {
				_ = unix.Rmdir(dir)
			}
		}
	}
}

func startDocker() error {
	log, err := os.Create(passDir + "/dockerd.log")
	if err != nil {
		return err
	}
	defer log.Close()
	// The containerd that it starts makes a directory in /opt, unless told not to.
	if err := writeFiles(map[string]string{
		"/etc/docker/daemon.json":     "{}",
		"/etc/containerd/config.toml": "version = 2\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt']\nroot = '" + passDir + "/containerd'\n",
	}); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"containerd"},
		{
			"dockerd", "--host=unix:///run/docker.sock", fmt.Sprint("--group=", unprivileged), "--containerd=/run/containerd/containerd.sock",
			"--data-root=" + passDir + "/docker", "--exec-opt=native.cgroupdriver=cgroupfs", "--cgroup-parent=/" + cgroupName(passDir),
			"--iptables=false", "--ip-forward=false", "--bridge=none", "--oom-score-adjust=0", "--default-ulimit=nofile=4096:4096",
		},
	} {
		daemon := exec.Command(findProgram(args[0]), args[1:]...)
		daemon.Env, daemon.Stdout, daemon.Stderr = []string{"PATH=" + systemPath}, log, log
		daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Setsid: true}
		if err := daemon.Start(); err != nil {
			return err
		}
		socket := map[string]string{"containerd": "/run/containerd/containerd.sock", "dockerd": "/run/docker.sock"}[args[0]]
		for deadline := time.Now().Add(patience / 4); unix.Access(socket, unix.F_OK) != nil; time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				said, _ := os.ReadFile(log.Name())
				return fmt.Errorf("%s did not start\n%s", args[0], said)
			}
		}
	}
	return nil
}

func configurePodman() error {
	runtimeDir := fmt.Sprint("/run/user/", unprivileged)
	files := map[string]string{
		// crun refuses some cgroup layouts, and root may lack the right to raise a limit.
		"/etc/containers/containers.conf": `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
`,
		"/etc/containers/storage.conf": fmt.Sprintf(`[storage]
driver = "overlay"
runroot = "/run/containers/storage"
graphroot = %[1]q
rootless_storage_path = %[1]q
`, passDir+"/storage"),
		"/etc/subuid": "paddock-test:1000000:65536\n",
		"/etc/subgid": "paddock-test:1000000:65536\n",
	}
	for path, line := range map[string]string{
		"/etc/passwd": fmt.Sprintf("paddock-test:x:%d:%[1]d::%s:/bin/sh\n", unprivileged, passDir),
		"/etc/group":  fmt.Sprintf("paddock-test:x:%d:\n", unprivileged),
	} {
		old, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		files[path] = string(slices.Concat(old, []byte(line)))
	}
	return errors.Join(writeFiles(files), os.MkdirAll(runtimeDir, 0o755), os.Chmod(runtimeDir, 0o700), os.Chown(runtimeDir, unprivileged, unprivileged))
}

func writeFiles(files map[string]string) (err error) {
	for path, content := range files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return err
}
