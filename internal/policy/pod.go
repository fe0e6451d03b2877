package policy

import "os"

// PodUser returns the IDs that commands have in a Pod: the caller's, unless that is root.
func PodUser() (uid, gid int) {
	const unprivileged = 65532
	if os.Getuid() == 0 {
		return unprivileged, unprivileged
	}
	return os.Getuid(), os.Getgid()
}
