package policy

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/text"
)

// Mount puts something at a path inside. Exactly one of From, Volume and Tmpfs is set.
type Mount struct {
	// At and From are paths as the user wrote them.
	At, From string
	Volume   string
	Tmpfs    bool
	// Size bounds a tmpfs, in bytes. 0 leaves that to the kernel.
	Size          uint64
	Write, NoExec bool
}

func (m Mount) String() string {
	what, access := m.From, "read-only"
	if m.Volume != "" {
		what = "volume " + m.Volume
	} else if m.Tmpfs {
		what = "tmpfs"
	}
	if m.Write {
		access = "writable"
	}
	if m.NoExec {
		access += ", noexec"
	}
	if m.Size > 0 {
		access += fmt.Sprintf(", %d bytes", m.Size)
	}
	return fmt.Sprintf("%s at %s (%s)", what, m.At, access)
}

func (p *Policy) mountFields() []field {
	return []field{{"mounts", 0, `[{ at = "/data", from = "~/data" }]`, recordsOf(&p.Mounts, func(m Mount) string { return m.At }, beginMount)}}
}

func beginMount() ([]field, func() (Mount, error)) {
	var (
		at, from, volume     Setting[string]
		tmpfs, write, noExec Setting[bool]
		size                 Setting[Size]
	)
	fields := []field{
		{"mounts.at", stringType, `"/data"`, scalarOf(&at, parsePath)},
		{"mounts.from", stringType, `"~/data"`, scalarOf(&from, parsePath)},
		{"mounts.volume", stringType, `"cache"`, scalarOf(&volume, func(s string) (string, error) { return s, CheckVolumeName(s) })},
		{"mounts.tmpfs", boolType, `true`, scalarOf(&tmpfs, parseBool)},
		{"mounts.size", stringType, `"64MiB"`, scalarOf(&size, parseSize)},
		{"mounts.write", boolType, `true`, scalarOf(&write, parseBool)},
		{"mounts.noexec", boolType, `true`, scalarOf(&noExec, parseBool)},
	}
	return fields, func() (Mount, error) {
		sources := 0
		for _, given := range []bool{from.Value != "", volume.Value != "", tmpfs.Value} {
			if given {
				sources++
			}
		}
		switch {
		case at.Value == "":
			return Mount{}, missingKey("at", `"/data"`)
		case sources != 1:
			return Mount{}, errors.New("a mount needs exactly one source\ngive one of from = \"PATH\", volume = \"NAME\" and tmpfs = true")
		case size.Value > 0 && !tmpfs.Value:
			return Mount{}, errors.New("only a tmpfs has a size\nremove size")
		case tmpfs.Value && write.Origin != (Origin{}) && !write.Value:
			return Mount{}, errors.New("a tmpfs is always writable\nremove write, or cover the path with files.hide")
		}
		return Mount{at.Value, from.Value, volume.Value, tmpfs.Value, uint64(size.Value), write.Value || tmpfs.Value, noExec.Value}, nil
	}
}

// CheckVolumeName refuses a name that could not be a file name or a shell word.
func CheckVolumeName(name string) error {
	if !text.IsName(name) {
		return fmt.Errorf("%s is not a volume's name\n%s", quote(name), text.NameRule)
	}
	return nil
}
