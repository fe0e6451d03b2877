package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/kubetest"
)

// pass is one run of the suite: a back end and a user.
type pass struct {
	// name is native, docker, podman, vm, vm-9p or kubernetes.
	name string
	// user is root or user.
	user string
	// depth is the last kind of test that it runs.
	depth kind
}

// passes are all that there are. An engine's second pass differs from its first
// only in who owns what, which the core tests show.
var passes = []pass{
	{"native", "root", hostSide},
	{"native", "user", hostSide},
	{"docker", "root", anyShare},
	{"docker", "user", detail},
	{"podman", "root", anyShare},
	{"podman", "user", detail},
	{"vm", "root", anyShare},
	{"vm-9p", "user", core},
	{"kubernetes", "root", core},
}

const (
	passVariable    = "PADDOCK_TEST_PASS"
	kernelsVariable = "PADDOCK_TEST_KERNELS"
)

// current is the pass that this process belongs to.
var current = findPass(os.Getenv(passVariable))

func findPass(title string) pass {
	return passes[max(0, slices.IndexFunc(passes, func(p pass) bool { return p.String() == title }))]
}

func (p pass) String() string { return p.name + " as " + p.user }

// backend is the policy's word for the pass's back end.
func (p pass) backend() string {
	switch p.name {
	case "docker", "podman":
		return "container"
	case "vm-9p":
		return "vm"
	}
	return p.name
}

func (p pass) hasEngine() bool { return p.backend() == "container" }

// chosenPasses follows PADDOCK_TEST_BACKEND and PADDOCK_TEST_USER.
func chosenPasses(backends, user string) ([]pass, error) {
	names := strings.Fields(strings.ReplaceAll(cmp.Or(backends, "native"), ",", " "))
	for _, name := range names {
		if !slices.ContainsFunc(passes, func(p pass) bool { return p.name == name }) {
			return nil, fmt.Errorf("PADDOCK_TEST_BACKEND: there is no pass named %q\nwrite native, docker, podman, vm, vm-9p or kubernetes", name)
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(passes), func(p pass) bool {
		return !slices.Contains(names, p.name) || user != "" && p.user != user
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("PADDOCK_TEST_USER: no pass of %s runs as %q\nwrite root or user: vm and kubernetes run as root, and vm-9p as user", strings.Join(names, ", "), user)
	}
	return chosen, nil
}

// lacks says why the pass cannot run on this machine, or nothing.
func (p pass) lacks() string {
	if os.Getuid() != 0 && (p.user == "root" || p.hasEngine()) {
		return "needs root"
	}
	var programs []string
	switch p.name {
	case "kubernetes":
		if _, err := kubetest.Open(); err != nil {
			return err.Error()
		}
	case "docker":
		programs = []string{"docker", "dockerd", "containerd", "runc", "busybox"}
	case "podman":
		programs = []string{"podman", "runc", "newuidmap", "busybox"}
	case "vm", "vm-9p":
		if runtime.GOARCH != "amd64" {
			return "needs an amd64 machine"
		}
		if _, _, err := p.kernel(); err != nil {
			return err.Error()
		}
		programs = []string{"qemu-system-x86_64", "busybox"}
	}
	for _, program := range programs {
		if findProgram(program) == "" {
			return "needs " + program
		}
	}
	return ""
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// findProgram looks only where every user's programs are.
func findProgram(name string) string {
	for _, dir := range filepath.SplitList(systemPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return ""
}

// kernel finds a VM pass's kernel and its modules.
func (p pass) kernel() (image, modules string, err error) {
	if p.name == "vm-9p" {
		return findKernel("generic")
	}
	return findKernel("cloud")
}

// findKernel finds "cloud", which has virtiofs and no 9p, or "generic", which has both.
func findKernel(flavour string) (image, modules string, err error) {
	dir := filepath.Join(cmp.Or(os.Getenv(kernelsVariable), "/opt/paddock-ci/kernels"), flavour)
	releases, err := os.ReadDir(dir + "/lib/modules")
	if err != nil || len(releases) != 1 {
		return "", "", errors.New("needs the kernels that .ci/kernels unpacks, in " + kernelsVariable)
	}
	return dir + "/boot/vmlinuz-" + releases[0].Name(), dir + "/lib/modules/" + releases[0].Name(), nil
}

// settings are what each world's user configuration starts from.
func (p pass) settings() map[string]any {
	switch p.backend() {
	case "kubernetes":
		return map[string]any{"backend": "kubernetes", "image": podImage(passDir), "workspace": map[string]any{"mode": "none"}}
	case "container":
		return map[string]any{"backend": "container", "image": "host", "container": map[string]any{"engine": p.name, "pull": "never"}}
	case "vm":
		image, modules, _ := p.kernel()
		share := "virtiofs"
		if p.name == "vm-9p" {
			share = "9p"
		}
		return map[string]any{
			"backend": "vm", "container": map[string]any{"pull": "never"},
			"vm": map[string]any{"kernel": image, "modules": modules, "accel": "tcg", "share": share},
		}
	}
	return map[string]any{}
}
