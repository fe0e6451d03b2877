package vm

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/vminit"
)

// initramfs returns the path of an archive that holds the guest, as /init, and the modules
// that it needs. It is not compressed, because that would slow the boot.
func (m *machine) initramfs(s share) (string, error) {
	needed := slices.Concat([]string{"virtio_mmio", "virtio_console"}, s.modules(), m.modules)
	inputs := []string{m.Guest, m.kernel.path, m.kernel.modules, filepath.Join(m.kernel.modules, "modules.dep")}
	return m.cached("initramfs", inputs, needed, func(out io.Writer) error {
		modules, err := m.collect(needed)
		if err != nil {
			return err
		}
		program, err := loadable(m.Guest)
		if err != nil {
			return err
		}
		a := archive{out: out}
		a.add("/init", unix.S_IFREG|0o755, program)
		a.add(vminit.ModuleDir, unix.S_IFDIR|0o755, nil)
		for i, module := range modules {
			name := fmt.Sprintf("%s/%03d-%s", vminit.ModuleDir, i, module.name)
			if module.optional {
				name += vminit.OptionalSuffix
			}
			a.add(name, unix.S_IFREG|0o644, module.data)
		}
		return a.close()
	})
}

func (m *machine) collect(needed []string) ([]module, error) {
	// A kernel that is given without any modules has to have everything built in.
	if !isDir(m.kernel.modules) {
		return nil, nil
	}
	set := m.newModuleSet()
	for _, name := range needed {
		if err := set.add(name, false); err != nil {
			return nil, err
		}
	}
	// Without these the guest sets proxy variables, as on any kernel that cannot capture traffic.
	for _, name := range []string{"ipv6", "nf_tables", "nft_chain_nat", "nft_redir"} {
		if err := set.add(name, true); err != nil {
			return nil, err
		}
	}
	return set.list, nil
}

// loadable returns a program without what only a debugger reads.
func loadable(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	var file *elf.File
	if err == nil {
		file, err = elf.NewFile(bytes.NewReader(data))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the guest %s: %w\ninstall paddock again", text.Escape(path), withoutPath(err))
	}
	var end uint64
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			return nil, fmt.Errorf("%s needs shared libraries, so it cannot be a VM's init\nbuild it with make, or with CGO_ENABLED=0", text.Escape(path))
		}
		end = max(end, segment.Off+segment.Filesz)
	}
	// Where the table of sections is, and its size.
	clear(data[0x28:0x30])
	clear(data[0x3c:0x40])
	return data[:min(end, uint64(len(data)))], nil
}

// archive writes cpio's "newc" format.
type archive struct {
	out   io.Writer
	count int
	err   error
}

func (a *archive) add(name string, mode uint32, data []byte) {
	a.count++
	header := []byte("070701")
	// Inode, mode, uid, gid, links, time, size, two devices, the name's size and a checksum.
	for _, field := range []int{a.count, int(mode), 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
		header = fmt.Appendf(header, "%08x", field)
	}
	for _, part := range [][]byte{append(header, name+"\x00"...), data} {
		for _, piece := range [][]byte{part, make([]byte, -len(part)&3)} {
			if a.err == nil {
				_, a.err = a.out.Write(piece)
			}
		}
	}
}

func (a *archive) close() error {
	a.add("TRAILER!!!", 0, nil)
	return a.err
}
