// Package keeper is what runs in a Pod beside the sandbox. A Pod has three containers, with
// restartPolicy Never, no shared processes and no fsGroup:
//
//   - An init container runs InstallArgs, as the user that commands run as.
//   - The keeper runs Args, as that user and with no capability. It has every mirrored volume
//     writable, and one directory that the sandbox does not have. Every exec goes to it.
//   - The sandbox runs guest.RolePod: as that user, or, to close its network, as root with NET_ADMIN,
//     SETPCAP, SETUID and SETGID.
//
// The guest connects to the keeper before any command runs, and the keeper then stops listening.
// So no command can reach the link, or see or signal a process that carries it. The keeper
// outlives the guest, so that the files of a sandbox that was killed can still be fetched. It ends
// when the host side has been silent for a lease, and the guest ends with it.
package keeper

import (
	"path"
	"time"
)

// The first argument with which the binary takes on each role.
const (
	roleInstall = "__install"
	roleKeeper  = "__keeper"
	roleAttach  = "__attach"
)

// Stream names one of the two streams between the host side and a keeper.
type Stream string

const (
	// Link leads to the guest.
	Link Stream = "link"
	// Files leads to the mirror.
	Files Stream = "files"
)

// InstallArgs are the arguments with which paddock copies itself to binary, and makes directories and
// empty files, each with its parents. Whatever is mounted by subPath, and every mount point
// within a volume, has to be made so: the kubelet and the runtime would make it root's.
func InstallArgs(binary string, dirs, files []string) []string {
	args := []string{roleInstall, binary}
	for _, dir := range dirs {
		args = append(args, dir+"/")
	}
	return append(args, files...)
}

// Sealed is a file that is installed beside binary, in a directory that nobody may enter. The kubelet
// mounts a writable file of the node's in every container, whose size nothing bounds, and it can go here.
func Sealed(binary string) string { return path.Join(path.Dir(binary), ".sealed", "file") }

// Args are the keeper's arguments. private is its own directory, with a short path. patience is
// how long it waits for the host side's first exec.
func Args(private string, lease, patience time.Duration) []string {
	return []string{roleKeeper, private, lease.String(), patience.String()}
}

// AttachArgs are the arguments with which paddock joins its standard input and output to a stream.
func AttachArgs(private string, stream Stream) []string {
	return []string{roleAttach, private + "/" + string(stream)}
}
