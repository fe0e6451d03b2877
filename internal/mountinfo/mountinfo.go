// Package mountinfo lists the mounts that this process sees on Linux.
package mountinfo

import (
	"os"
	"strconv"
	"strings"
)

// Mount is one mount, which another may hide.
type Mount struct {
	Path     string
	ReadOnly bool
}

// Read returns the mounts in the kernel's order.
func Read() ([]Mount, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	return parse(string(table)), err
}

func parse(table string) (mounts []Mount) {
	for line := range strings.Lines(table) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			mounts = append(mounts, Mount{unescape(fields[4]), strings.HasPrefix(fields[5], "ro")})
		}
	}
	return mounts
}

// unescape undoes the octal escapes in which the kernel writes white space and backslashes.
func unescape(field string) string {
	var path strings.Builder
	for {
		before, rest, _ := strings.Cut(field, `\`)
		path.WriteString(before)
		if len(rest) < 3 {
			return path.String()
		}
		code, _ := strconv.ParseUint(rest[:3], 8, 8)
		path.WriteByte(byte(code))
		field = rest[3:]
	}
}
