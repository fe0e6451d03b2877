package policy

import (
	"fmt"
	"slices"
	"strings"
)

// The back ends.
const (
	BackendNative    = "native"
	BackendContainer = "container"
	BackendVM        = "vm"
	// BackendKubernetes is paddockd's alone.
	BackendKubernetes = "kubernetes"
)

// HostImage is the image that stands for the host's own system directories and
// toolchains, as the native back end shows them.
const HostImage = "host"

// DefaultImage is a container's root unless the policy names one. It is built from
// image/Dockerfile, and never pulled.
const DefaultImage = "paddock-default"

// ArchivePrefix starts an image that is a file on the host.
const ArchivePrefix = "file:"

// Isolation says what a sandbox is made of. Unset, it is the native back end.
type Isolation struct {
	Backend Setting[string]
	// Image is the root of a container or a VM.
	Image Setting[string]
	// User is "caller" or "root".
	User      Setting[string]
	Container Container
	VM        VM
}

// Container holds the container back end's settings.
type Container struct {
	// Engine is "auto", "docker" or "podman".
	Engine Setting[string]
	// Pull is "missing", "always" or "never". It holds for a VM's image too.
	Pull Setting[string]
}

// VM holds the vm back end's settings.
type VM struct {
	// Kernel and Modules are paths as the user wrote them.
	Kernel, Modules Setting[string]
	// Accel is "kvm" or "tcg".
	Accel Setting[string]
	// Share is "auto", "virtiofs" or "9p".
	Share Setting[string]
}

// RootImage returns the image that is the sandbox's root, or "" if the host's system is.
func (i Isolation) RootImage() string {
	switch image := i.Image.Value; {
	case image == "" && i.Backend.Value == BackendContainer:
		return DefaultImage
	case image != HostImage:
		return image
	}
	return ""
}

// AsRoot reports whether commands are to be the root of the sandbox's own system.
func (i Isolation) AsRoot() bool { return i.User.Value == "root" }

func (p *Policy) isolationFields() []field {
	i := &p.Isolation
	return []field{
		{"backend", stringType, `"container"`, scalarOf(&i.Backend, parseBackend)},
		{"image", stringType, `"debian:bookworm"`, scalarOf(&i.Image, parseImage)},
		{"user", stringType, `"root"`, scalarOf(&i.User, oneOf("a user that commands can run as", "caller", "root"))},
		{"container.engine", stringType, `"podman"`, scalarOf(&i.Container.Engine, oneOf("a container engine", "auto", "docker", "podman"))},
		{"container.pull", stringType, `"never"`, scalarOf(&i.Container.Pull, oneOf("a pull policy", "missing", "always", "never"))},
		{"vm.kernel", stringType, `"/boot/vmlinuz"`, scalarOf(&i.VM.Kernel, parsePath)},
		{"vm.modules", stringType, `"/lib/modules/6.1.0"`, scalarOf(&i.VM.Modules, parsePath)},
		{"vm.accel", stringType, `"tcg"`, scalarOf(&i.VM.Accel, oneOf("an accelerator", "kvm", "tcg"))},
		{"vm.share", stringType, `"9p"`, scalarOf(&i.VM.Share, oneOf("a way to share files", "auto", "virtiofs", "9p"))},
	}
}

// parseBackend offers only those that every program has.
func parseBackend(s string) (string, error) {
	if s == BackendKubernetes {
		return s, nil
	}
	return oneOf("a back end", BackendNative, BackendContainer, BackendVM)(s)
}

// oneOf makes the parser of a key that takes one of a few words.
func oneOf(what string, words ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		if slices.Contains(words, s) {
			return s, nil
		}
		last := len(words) - 1
		return "", fmt.Errorf("%s is not %s\nwrite %s or %s", quote(s), what, strings.Join(words[:last], ", "), words[last])
	}
}

// parseImage keeps out what an engine would take for a flag. The engine judges the rest.
func parseImage(s string) (string, error) {
	if path, ok := strings.CutPrefix(s, ArchivePrefix); ok {
		_, err := parsePath(path)
		return s, err
	}
	if s == "" || s[0] == '-' || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r >= 0x7f }) {
		return "", fmt.Errorf("%s is not an image's name\nwrite one such as debian:bookworm", quote(s))
	}
	return s, nil
}
