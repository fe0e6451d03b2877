package confine

import "golang.org/x/sys/unix"

// IgnoreSetID makes a chmod with a setuid or setgid bit do nothing, where Process makes it
// fail. A file server repeats the bit that a new directory has inherited, and would take
// the refusal for a failure to make the directory.
func IgnoreSetID() error {
	var ignored []Rule
	for _, rule := range rules() {
		if isChmod(rule.Call) {
			rule.Errno = 0 // of two filters that both give an errno, the later one counts
			ignored = append(ignored, rule)
		}
	}
	return Filter(ignored)
}

func isChmod(call uint32) bool {
	return call == unix.SYS_FCHMOD || call == unix.SYS_FCHMODAT || call == unix.SYS_FCHMODAT2 || call == oldChmod
}
