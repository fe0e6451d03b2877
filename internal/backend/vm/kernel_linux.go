package vm

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
)

// Offsets in a bzImage, from the x86 boot protocol.
const (
	setupSectorsAt  = 0x1f1
	headerMagicAt   = 0x202
	versionAt       = 0x20e
	payloadOffsetAt = 0x248
	payloadLengthAt = 0x24c
	sector          = 512
)

// kernel is a bzImage or a vmlinux, with its directory of modules, which may be missing.
type kernel struct{ path, modules string }

func (m *machine) findKernel() (k kernel, err error) {
	settings := m.Policy.Isolation.VM
	if k.path, err = m.expand("vm.kernel", settings.Kernel); err == nil && k.path == "" {
		k.path, err = hostKernel()
	}
	if err != nil {
		return k, err
	}
	if err := m.trust("kernel", k.path); err != nil {
		return k, err
	}
	release, err := releaseOf(k.path)
	if err != nil {
		advice := "set vm.kernel to a Linux kernel for x86-64"
		if errors.Is(err, fs.ErrPermission) {
			advice = "copy it to a place where you can read it (sudo install -m 644), and set vm.kernel to the copy"
		}
		return k, fmt.Errorf("cannot use the kernel %s: %w\n%s", text.Escape(k.path), withoutPath(err), advice)
	}
	if k.path, err = filepath.EvalSymlinks(k.path); err != nil {
		return k, err
	}
	if k.modules, err = m.expand("vm.modules", settings.Modules); err != nil {
		return k, err
	}
	if k.modules == "" {
		k.modules = modulesFor(k.path, release)
	} else if !isDir(k.modules) {
		return k, fmt.Errorf("%s: vm.modules %s is not a directory\nname the kernel's own, such as /lib/modules/%s",
			settings.Modules.Origin, text.Escape(k.modules), text.Escape(release))
	}
	return k, m.trust("modules", k.modules)
}

// expand reads a path from the policy, which may be unset.
func (m *machine) expand(key string, setting policy.Setting[string]) (string, error) {
	if setting.Value == "" {
		return "", nil
	}
	getenv := state.Getenv(m.Environ)
	found, err := hostpath.Expander{Resolver: new(hostpath.Resolver), Base: m.Workspace, Home: getenv("HOME"), Getenv: getenv}.First(setting.Value)
	if err == nil && (found.Glob || len(found.Paths) != 1) {
		err = errors.New("there is no such file")
	}
	if err != nil {
		return "", fmt.Errorf("%s: %s %q: %s\ncorrect the path", setting.Origin, key, setting.Value, text.Escape(err.Error()))
	}
	return found.Paths[0], nil
}

func hostKernel() (string, error) {
	var name unix.Utsname
	_ = unix.Uname(&name)
	release := unix.ByteSliceToString(name.Release[:])
	return firstKernel("/boot/vmlinuz-"+release, "/lib/modules/"+release+"/vmlinuz")
}

// firstKernel returns the first file that opens, or else the first that may be there, so
// that the error is about that one.
func firstKernel(places ...string) (string, error) {
	var unreadable string
	for _, path := range places {
		file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err == nil {
			return path, file.Close()
		}
		if unreadable == "" && !errors.Is(err, fs.ErrNotExist) {
			unreadable = path
		}
	}
	if unreadable != "" {
		return unreadable, nil
	}
	return "", fmt.Errorf("the host's kernel is not at %s\nset vm.kernel to a Linux kernel for x86-64", strings.Join(places, " or "))
}

// modulesFor looks beside the kernel first, as in a package that has only been unpacked.
func modulesFor(path, release string) string {
	dir := filepath.Dir(path)
	if filepath.Base(dir) == release {
		return dir
	}
	for _, top := range []string{filepath.Dir(dir), filepath.Dir(dir) + "/usr", dir} {
		if modules := filepath.Join(top, "lib/modules", release); isDir(modules) {
			return modules
		}
	}
	return "/lib/modules/" + release
}

func releaseOf(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start := make([]byte, 64<<10)
	n, _ := file.ReadAt(start, 0)
	var version []byte
	switch {
	case isBzImage(start[:n]):
		version = start[min(sector+int(binary.LittleEndian.Uint16(start[versionAt:])), n):n]
	case hasPVH(file):
		whole, _ := io.ReadAll(file)
		_, version, _ = bytes.Cut(whole, []byte("Linux version "))
	}
	release, _, ok := strings.Cut(string(version[:min(len(version), 128)]), " ")
	if !ok || !filepath.IsLocal(release) || strings.ContainsAny(release, "/\x00") {
		return "", errors.New("it is neither a bzImage nor a vmlinux that boots by PVH")
	}
	return release, nil
}

func isBzImage(image []byte) bool {
	return len(image) > 2*sector && string(image[headerMagicAt:][:4]) == "HdrS"
}

// bootable returns the file to boot: where it can be, the kernel already decompressed,
// which is most of the time that a boot takes.
func (m *machine) bootable() (string, error) {
	path, err := m.cached("vmlinux", []string{m.kernel.path}, nil, func(out io.Writer) error {
		image, err := os.ReadFile(m.kernel.path)
		if err != nil {
			return err
		}
		// An empty entry records that this kernel has to be booted as it is.
		packed := payload(image)
		if packed == nil {
			return nil
		}
		vmlinux, err := m.decompress(packed)
		if err != nil {
			return errNotUnpacked
		}
		if hasPVH(bytes.NewReader(vmlinux)) {
			_, err = out.Write(vmlinux)
		}
		return err
	})
	if err != nil && !errors.Is(err, errNotUnpacked) {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return m.kernel.path, nil
	}
	return path, nil
}

// errNotUnpacked is not cached, since the program that is missing may be installed later.
var errNotUnpacked = errors.New("the kernel cannot be decompressed here")

// payload returns the compressed vmlinux in a bzImage, or nil.
func payload(image []byte) []byte {
	if !isBzImage(image) {
		return nil
	}
	start := (int(image[setupSectorsAt])+1)*sector + int(binary.LittleEndian.Uint32(image[payloadOffsetAt:]))
	end := start + int(binary.LittleEndian.Uint32(image[payloadLengthAt:]))
	if end > len(image) || end-start < 8 {
		return nil
	}
	if !bytes.HasPrefix(image[start:], []byte(gzipMagic)) {
		end -= 4 // the size, which only gzip has as a part of its format
	}
	return image[start:end]
}

// hasPVH reports whether a vmlinux has the entry point by which QEMU starts one.
func hasPVH(vmlinux io.ReaderAt) bool {
	file, err := elf.NewFile(vmlinux)
	if err != nil || file.Machine != elf.EM_X86_64 {
		return false
	}
	const entryNote = "\x12\x00\x00\x00Xen\x00" // XEN_ELFNOTE_PHYS32_ENTRY, and its owner
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_NOTE {
			if notes, _ := io.ReadAll(io.LimitReader(segment.Open(), mib)); bytes.Contains(notes, []byte(entryNote)) {
				return true
			}
		}
	}
	return false
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
