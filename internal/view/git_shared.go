package view

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/hostfile"
)

// noteSharing explains why git would fail in a repository that a group shares. It
// corrects the mode of each new directory, setgid bit included, which is refused.
// Under the right umask there is nothing to correct. Turning the setting off
// instead would lock the group out of what git makes.
func (b *builder) noteSharing(setting string) {
	// want is a umask that works, and matters the bits of it that git looks at.
	var want, matters uint64
	switch strings.ToLower(setting) {
	case "", "umask", "false", "no", "off", "0":
		return
	case "group", "true", "yes", "on", "1":
		want, matters = 0o002, 0o070
	case "all", "world", "everybody", "2":
		want, matters = 0o002, 0o075
	default:
		mode, err := strconv.ParseUint(setting, 8, 12)
		if err != nil {
			return // git says so itself
		}
		mode &= 0o666
		want, matters = 0o777&^(mode|mode&0o444>>2), 0o777
	}
	if mask, known := hostfile.Umask(); !known || uint64(mask)&matters != want&matters {
		b.Notify(fmt.Sprintf("git add will fail inside: core.sharedRepository has git set setgid bits, which a sandbox may not\n"+
			"run umask %03o first, so that new directories need no change", want))
	}
}
