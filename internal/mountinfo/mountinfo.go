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
	// Root is the directory of the file system that shows at Path.
	Root string
	// Type and Options are the file system's. The options have commas between them.
	Type, Options string
}

// Read returns the mounts in the kernel's order.
func Read() ([]Mount, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	return Parse(string(table)), err
}

// Parse reads the format of /proc/PID/mountinfo.
func Parse(table string) (mounts []Mount) {
	for line := range strings.Lines(table) {
		before, after, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		// The source, between the type and the options, may be empty.
		if place, system := strings.Split(before, " "), strings.Split(after, " "); len(place) >= 6 {
			mounts = append(mounts, Mount{
				Path: unescape(place[4]), ReadOnly: strings.HasPrefix(place[5], "ro"), Root: unescape(place[3]),
				Type: system[0], Options: system[len(system)-1],
			})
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
