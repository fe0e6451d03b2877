package vm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/vminit"
)

// The ways to share files, by the names of their file systems.
const (
	virtiofs = "virtiofs"
	ninep    = "9p"
)

// share is a way to bring the host's files into the VM.
type share struct {
	kind string
	// server is virtiofsd, and inC says that it is the one that came with QEMU before version 8.
	server string
	inC    bool
}

// kinds lists the ways to try, best first.
func (m *machine) kinds() []string {
	if kind := m.Policy.Isolation.VM.Share.Value; kind == virtiofs || kind == ninep {
		return []string{kind}
	}
	return []string{virtiofs, ninep}
}

func (m *machine) newShare(kind string) (share, error) {
	if kind == ninep {
		return share{kind: kind}, nil
	}
	server, err := m.findProgram("virtiofsd", "/usr/libexec", "/usr/lib", "/usr/lib/qemu", filepath.Dir(filepath.Dir(m.qemu))+"/libexec")
	if err != nil {
		return share{}, errors.New("virtiofsd is not installed")
	}
	// Its help text tells, and this way it never runs outside a sandbox.
	program, err := os.ReadFile(server)
	if err != nil {
		return share{}, err
	}
	inC := bytes.Contains(program, []byte("-o sandbox=namespace|chroot"))
	// Unconfined, it would show the VM's kernel all of the outer sandbox, and its own memory.
	if !inC && m.boot.UID != 0 {
		return share{}, errors.New("this virtiofsd confines itself to the shared files only for root")
	}
	return share{kind: kind, server: server, inC: inC}, nil
}

// describe adds to boot what depends on the share.
func (s share) describe(boot link.Boot) *link.Boot {
	if boot.Share = s.kind; s.kind == virtiofs {
		boot.Inodes = boot.Files.Hard / 4 // the rest is for open files, and for the time between two counts
		if !s.inC {
			// From Linux 6.3 on, it would try to join the group for each new file, and may not.
			boot.Groups = nil
		}
	}
	return &boot
}

func (s share) modules() []string {
	if s.kind == ninep {
		return []string{"9pnet_virtio", "9p"}
	}
	return []string{"virtiofs"}
}

// servers returns a command line for the live share, and one for the cached. Each
// server makes the shared directory its root, or ends.
func (s share) servers() [][]string {
	// They keep no capability: DAC_OVERRIDE would open what a cover hides.
	const none = "modcaps=-chown:-dac_override:-fowner:-fsetid:-setgid:-setuid:-mknod:-setfcap"
	switch {
	case s.kind == ninep:
		return nil
	case s.inC:
		const common = "source=" + sharedDir + ",sandbox=chroot,log_level=warn,announce_submounts,no_readdirplus," + none
		serve := func(cache string) []string {
			return []string{s.server, "--fd=3", "--rlimit-nofile=0", "-o", common, "-o", cache}
		}
		return [][]string{serve("cache=auto,timeout=0"), serve("cache=always,timeout=60")}
	}
	serve := func(cache string) []string {
		return []string{
			s.server, "--fd=3", "--shared-dir=" + sharedDir, "--sandbox=chroot", "--" + none, "--rlimit-nofile=0",
			"--log-level=warn", "--announce-submounts", "--no-readdirplus", "--inode-file-handles=never", "--cache=" + cache,
		}
	}
	return [][]string{serve("auto"), serve("always")}
}

// devices returns QEMU's options for both shares.
func (s share) devices() (args []string) {
	for i, tag := range []string{vminit.LiveTag, vminit.CachedTag} {
		if s.kind == ninep {
			// Remapped, so that files on different devices do not share an inode number.
			args = append(args, "-fsdev", "local,id="+tag+",path="+sharedDir+",security_model=none,multidevs=remap",
				"-device", "virtio-9p-device,fsdev="+tag+",mount_tag="+tag)
		} else {
			args = append(args, "-chardev", fmt.Sprintf("socket,id=%s,fd=%d", tag, firstServerFD+i),
				"-device", "vhost-user-fs-device,chardev="+tag+",tag="+tag)
		}
	}
	return args
}
