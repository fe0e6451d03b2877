package shed

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func now() {
	maps, _ := os.ReadFile("/proc/self/smaps") // without it, nothing is shed
	for _, r := range unchanged(string(maps)) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, r[0], r[1]-r[0], unix.MADV_DONTNEED)
	}
}

// unchanged returns the read-only mappings that hold nothing but a file's own bytes.
// One that the loader has written to before it made it read-only must stay.
func unchanged(smaps string) (ranges [][2]uintptr) {
	var current [2]uintptr
	candidate := false
	for line := range strings.Lines(smaps) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case !strings.HasSuffix(fields[0], ":"):
			_, err := fmt.Sscanf(fields[0], "%x-%x", &current[0], &current[1])
			candidate = err == nil && len(fields) > 5 && strings.HasPrefix(fields[1], "r-") && fields[5][0] == '/'
		case candidate && fields[0] == "Anonymous:" && fields[1] == "0":
			ranges = append(ranges, current)
		}
	}
	return ranges
}
