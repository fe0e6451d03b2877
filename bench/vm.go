//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/vm"
	"github.com/paddock/paddock/internal/layers"
)

var vmPolicy = flag.String("vm-policy", "", "take [vm] from this `file`, for another kernel or for emulation")

// measureVM times a cold VM beside the same kernel's boot to an init that does nothing.
func measureVM(l *lab) ([]line, error) {
	dir, err := l.repository("vm")
	if err != nil {
		return nil, err
	}
	flags, request := []string{"--backend", "vm"}, layers.Request{Workspace: dir, Environ: l.command(dir, l.paddock).Env}
	if *vmPolicy != "" {
		flags, request.Files = append(flags, "--policy", *vmPolicy), []string{*vmPolicy}
	}
	ours := l.sandboxed(append(flags, "--", "/bin/true")...)
	row := line{what: "Cold VM", peer: "a boot to a trivial init", unit: "ms"}
	if _, err := output(l.command(dir, ours...)); err != nil {
		row.absent = doesNotRun(err)
		return []line{row.atMost(1.5)}, nil
	}
	loaded, err := layers.Load(request)
	if err != nil {
		return nil, err
	}
	initramfs, err := l.trivialInitramfs()
	if err != nil {
		return nil, err
	}
	bare, err := vm.BareCommand(backend.Config{
		Guest: l.paddock, Policy: loaded.Policy, Dirs: loaded.Dirs, Workspace: dir, Environ: request.Environ,
		Notify: func(string) {}, Progress: func(string) {},
	}, initramfs)
	if err != nil {
		return nil, err
	}
	got, err := l.medians(15, l.timed(dir, ours...), l.timed(dir, bare...))
	if err != nil {
		return nil, err
	}
	row.ours, row.theirs = got[0], got[1]
	return []line{row.atMost(1.5)}, nil
}

// trivialInitramfs returns the path of an archive that holds only /init.
func (l *lab) trivialInitramfs() (string, error) {
	path, err := l.build("trivialinit")
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var archive []byte
	pad := func() { archive = append(archive, make([]byte, -len(archive)&3)...) }
	add := func(name string, mode int, data []byte) {
		archive = append(archive, "070701"...)
		for _, field := range []int{1, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
			archive = fmt.Appendf(archive, "%08x", field)
		}
		archive = append(archive, name+"\x00"...)
		pad()
		archive = append(archive, data...)
		pad()
	}
	add("init", 0o100755, program)
	add("TRAILER!!!", 0, nil)
	return path + ".cpio", os.WriteFile(path+".cpio", archive, 0o644)
}
