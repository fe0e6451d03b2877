package policy

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/paddock/paddock/internal/text"
)

// MaxFileSize bounds a policy file or a dotenv file.
const MaxFileSize = 4 << 20

// Load reads the file at path, which may be a pipe, as the "policy" layer.
func Load(path string) (*Policy, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(data, "policy", path)
}

// ReadFile reads a policy file that the user chose, up to one byte past MaxFileSize.
func ReadFile(path string) ([]byte, error) {
	data, err := readBounded(path)
	if err == nil {
		return data, nil
	}
	fix := "check the path and its permissions"
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fix = "check the path, which is relative to the current directory"
	case errors.Is(err, syscall.EISDIR):
		fix = "name a TOML file"
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return nil, fmt.Errorf("cannot read the policy %s: %w\n%s", text.Shell(path), err, fix)
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, MaxFileSize+1))
}

// normalizeFile makes a file read the same however an editor saved it.
func normalizeFile(data []byte, source string) ([]byte, error) {
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: the file is larger than %d MiB\ncheck that it is the right file", text.Escape(source), MaxFileSize>>20)
	}
	data, err := text.Normalize(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text.Escape(source), err)
	}
	return data, nil
}
