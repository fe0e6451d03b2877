package mountinfo

import (
	"slices"
	"testing"
)

func TestPathsAreUnescaped(t *testing.T) {
	got := Parse("1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:5 /x /a\\040b\\012\\134040 ro shared:1 - tmpfs  rw,size=4k\n")
	if want := []Mount{{"/", false, "/", "ext4", "rw"}, {"/a b\n\\040", true, "/x", "tmpfs", "rw,size=4k"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
