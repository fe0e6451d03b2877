package vm

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

const gzipMagic = "\x1f\x8b"

// decompress unpacks a kernel or a module. It uses the host's programs, which come with
// every system whose kernel needs them, because a library would slow every start.
func (m *machine) decompress(packed []byte) ([]byte, error) {
	if bytes.HasPrefix(packed, []byte(gzipMagic)) {
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(reader)
	}
	for _, format := range []struct{ magic, program string }{
		{"\xfd7zXZ\x00", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\x02\x21\x4c\x18", "lz4"},
	} {
		if !bytes.HasPrefix(packed, []byte(format.magic)) {
			continue
		}
		program, err := m.findProgram(format.program)
		if err != nil {
			return nil, err
		}
		cmd := exec.Command(program, "-dc")
		cmd.Args[0], cmd.Dir, cmd.Env, cmd.Stdin = format.program, "/", []string{}, bytes.NewReader(packed)
		data, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", format.program, err)
		}
		return data, nil
	}
	return nil, errors.New("its compression is not gzip, xz, zstd or lz4")
}
