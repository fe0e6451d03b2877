package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostcmd"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/vminit"
)

const (
	blockSize = vminit.BlockSize
	// features are spelled out, because a host's defaults may be too new for the VM's kernel.
	features = "none,sparse_super,filetype,dir_index,ext_attr,extent,flex_bg,large_file,huge_file,dir_nlink,extra_isize,metadata_csum"

	unpackPatience = 2 * time.Hour
)

func withAdvice(err error, advice string) error {
	if strings.Contains(err.Error(), "\n") {
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

func (m *machine) findMke2fs() (string, error) {
	program, err := m.findProgram("mke2fs", "/usr/sbin", "/sbin")
	if err != nil {
		return "", fmt.Errorf("an image in a VM needs a disk, and %w\ninstall it (the package e2fsprogs)", err)
	}
	return program, nil
}

// format makes a sparse file with an empty file system. The host never reads one again.
func (m *machine) format(path string, size int64, options ...string) error {
	program, err := m.findMke2fs()
	if err != nil {
		return err
	}
	if err = os.WriteFile(path, nil, 0o600); err == nil {
		err = os.Truncate(path, size)
	}
	if err == nil {
		bare := hostcmd.Runner{Environ: []string{"MKE2FS_CONFIG=/dev/null"}, Writable: m.programs.Writable}
		_, err = bare.Output(context.Background(), slices.Concat([]string{
			program, "-q", "-F", "-b", strconv.Itoa(blockSize), "-I", "256", "-m", "0", "-e", "remount-ro",
			"-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard,root_owner=0:0",
		}, options, []string{"--", path}), nil)
	}
	if failed, ok := errors.AsType[*hostcmd.Error](err); ok {
		err = fmt.Errorf("mke2fs: %w: %s", err, strings.TrimSpace(failed.Stderr))
	}
	if err != nil {
		return fmt.Errorf("cannot make the VM's disk: %s\nmake room there, or lower limits.disk", text.Escape(err.Error()))
	}
	return nil
}

func (m *machine) formatLayer(path string) error {
	size := m.layerSize()
	// Packages are mostly small files.
	options := []string{"-i", "8192", "-O", features}
	switch {
	case !m.boot.Lasting:
		// It will never be checked, so it needs no copies of its superblock.
		options[3] += ",sparse_super2"
	case size < 8<<20:
		return fmt.Errorf("%s: a layer that outlasts a crash needs a disk of 8MiB\nraise limits.disk", m.Policy.Limits.Disk.Origin)
	default:
		options[3] += ",has_journal"
	}
	return m.format(path, size, options...)
}

// reuseLayer readies a kept layer. The init grows the file system to the size of its disk.
func (m *machine) reuseLayer(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return withAdvice(err, "check its owner and mode")
	}
	defer file.Close()
	// After a crash the last QEMU may still be ending. If it is stuck, the next refuses the disk.
	for range 1000 {
		holder := unix.Flock_t{Type: unix.F_WRLCK}
		if unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &holder) != nil || holder.Type == unix.F_UNLCK {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	info, err := file.Stat()
	switch limit := m.Policy.Limits.Disk; {
	case err != nil:
	case info.Size() < m.layerSize():
		err = file.Truncate(m.layerSize())
	case info.Size() > m.layerSize() && limit.Value > 0:
		err = fmt.Errorf("%s: the disk limit is %s, but %s has a writable layer of %s, which cannot shrink\nraise limits.disk, or discard the layer with paddock rm %[3]s",
			limit.Origin, limit.Value, m.Name, policy.Size(info.Size()))
	}
	return err
}

// buildBase unpacks an image in a VM of its own, which has none of the host's files. There
// a hostile tar can harm nothing, and an ordinary user can give files their owners.
func (m *machine) buildBase(layers, base *os.File) error {
	info, err := layers.Stat()
	if err != nil {
		return err
	}
	// At worst, each header of a tar becomes an inode and a block.
	entries := info.Size()/512 + 4096
	if err := m.format(base.Name(), entries*(blockSize+1024), "-N", strconv.FormatInt(entries, 10), "-O", features+",sparse_super2"); err != nil {
		return err
	}
	unpacker := *m
	unpacker.Dir, unpacker.Policy = "", &policy.Policy{Isolation: m.Policy.Isolation}
	unpacker.plan = plan.Plan{Mounts: []plan.Mount{{Kind: plan.Tmpfs, Path: "/tmp"}}}
	unpacker.disks = []disk{{path: base.Name(), writable: true}, {path: layers.Name()}}
	unpacker.boot.Unpack = true
	unpacker.size()
	i, err := unpacker.start()
	if err != nil {
		return err
	}
	defer i.Stop()
	i.markBoot()
	defer context.AfterFunc(m.Context(), i.jail.Stop)()
	defer time.AfterFunc(unpackPatience, i.Stop).Stop()
	return i.explainUnpack(awaitDone(i))
}

func (i *instance) explainUnpack(err error) error {
	if failed, ok := errors.AsType[*link.Failed](err); ok {
		return fmt.Errorf("it cannot be unpacked: %.500s\ncheck that %s has room, or use another image",
			text.Escape(failed.Reason), text.Escape(i.machine.Dirs.Cache))
	}
	if err != nil {
		return i.Explain(err)
	}
	return nil
}
