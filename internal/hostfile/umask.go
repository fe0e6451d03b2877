package hostfile

import (
	"os"
	"strconv"
	"strings"
)

// Umask reads from /proc what the system call could only tell by changing it for every thread.
func Umask() (mask uint16, known bool) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nUmask:\t")
	value, _, _ := strings.Cut(rest, "\n")
	parsed, err := strconv.ParseUint(value, 8, 12)
	return uint16(parsed), err == nil
}
