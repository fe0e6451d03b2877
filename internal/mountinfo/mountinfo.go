// Package mountinfo lists the mounts that this process sees on Linux.
package mountinfo

import (
	"os"
	"strconv"
	"strings"
)

// Paths returns the mount points, also those that another mount hides.
func Paths() ([]string, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	return parse(string(table)), err
}

func parse(table string) (paths []string) {
	for line := range strings.Lines(table) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			paths = append(paths, unescape(fields[4]))
		}
	}
	return paths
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
