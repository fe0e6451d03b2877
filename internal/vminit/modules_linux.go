package vminit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func loadModules() error {
	entries, err := os.ReadDir(ModuleDir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, optional := strings.CutSuffix(entry.Name(), OptionalSuffix)
		if err := loadModule(ModuleDir + "/" + entry.Name()); err != nil {
			err = fmt.Errorf("load the module %s: %w", strings.TrimLeft(name, "0123456789-"), err)
			if !optional {
				return err
			}
			fmt.Fprintln(os.Stderr, "paddock:", err)
		}
	}
	return os.RemoveAll(ModuleDir)
}

func loadModule(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	if data, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE); err == nil {
		defer unix.Munmap(data) //nolint:errcheck // it has just been mapped
		if unix.InitModule(trim(data), "") == nil {
			return nil
		}
	}
	// This kernel may insist on what was left out.
	if err := unix.FinitModule(int(file.Fd()), "", 0); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

// trim takes from a module its signature and its types for BPF. The kernel spends longer
// on checking them than on the rest, and both came from the host with the kernel itself.
func trim(module []byte) []byte {
	module = bytes.TrimSuffix(module, []byte("~Module signature appended~\n"))
	// The names of the sections come last. The kernel passes over one that it does not know.
	if at := bytes.LastIndex(module, []byte("\x00.BTF\x00")); at >= 0 {
		module[at+2] = 'b'
	}
	return module
}
