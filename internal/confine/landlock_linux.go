package confine

import (
	"errors"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// The Landlock ABI versions that matter here.
const (
	// The first version forbids every rename between directories.
	abiUsable = 2
	// ABISockets is the first that refuses to connect to a socket made outside.
	ABISockets = 9
)

// LandlockABI returns the version that Process would use, or 0 for none.
func LandlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil || abi < abiUsable {
		return 0
	}
	return abi
}

// restrictFiles repeats what the mounts say about writing, as a second wall, and
// keeps out the host's sockets, which mounts cannot. It leaves reading and
// truncating to the mounts: a rule on either makes every open walk its path again.
func restrictFiles(writable []string) (int, error) {
	abi := LandlockABI()
	if abi == 0 {
		return 0, nil
	}
	const file = landlock.AccessFSSet(ll.AccessFSWriteFile)
	dir := file | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym | ll.AccessFSRefer
	handled := dir | ll.AccessFSMakeChar | ll.AccessFSMakeBlock
	if abi >= ABISockets {
		handled |= ll.AccessFSResolveUnix
	}

	rules := []landlock.Rule{landlock.PathAccess(file, "/dev", "/proc"), landlock.PathAccess(dir, "/dev/shm")}
	for _, path := range writable {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, os.ErrNotExist), errors.Is(err, os.ErrPermission):
			// It lies beneath something hidden.
		case err != nil:
			return 0, err
		case info.IsDir():
			rules = append(rules, landlock.PathAccess(dir, path))
		default:
			rules = append(rules, landlock.PathAccess(file, path))
		}
	}
	return abi, landlock.Config{HandledAccessFS: handled}.RestrictPaths(rules...)
}
