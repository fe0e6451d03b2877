package paddock

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/transfer"
)

// maxFileSize bounds ReadFile, because the sandbox chooses how large a file is.
const maxFileSize = 256 << 20

var errTooLarge = errors.New("it is larger than 256 MiB; stream it with a command such as cat")

// ReadFile returns a regular file of up to 256 MiB. The path is resolved inside the
// sandbox, relative to the workspace, so no link in it can lead to a hidden file.
// The error is an [fs.PathError], for [fs.ErrNotExist] and [fs.ErrPermission] too.
func (s *Sandbox) ReadFile(ctx context.Context, path string) ([]byte, error) {
	var content bytes.Buffer
	if err := s.fileCommand(ctx, transfer.ReadCommand(path), nil, capped.Limit(&content, maxFileSize, errTooLarge)); err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return content.Bytes(), nil
}

// WriteFile replaces or creates a file, whole or not at all. A new one gets perm,
// less the umask. Paths and errors are as for ReadFile.
func (s *Sandbox) WriteFile(ctx context.Context, path string, data []byte, perm fs.FileMode) error {
	if err := s.fileCommand(ctx, transfer.WriteCommand(path, len(data), perm), bytes.NewReader(data), nil); err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

func (s *Sandbox) fileCommand(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	said := capped.Tail{Most: mostStderr}
	cmd := s.Command(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &said
	err := cmd.Run()
	exit, ok := errors.AsType[*ExitError](err)
	switch {
	case errors.Is(err, errTooLarge):
		return errTooLarge
	case !ok || ctx.Err() != nil:
		return err
	case exit.Status == transfer.StatusNotExist:
		return fs.ErrNotExist
	case exit.Status == transfer.StatusPermission:
		return fs.ErrPermission
	case len(said.Bytes()) == 0:
		return err
	}
	return errors.New(text.Escape(strings.TrimSpace(string(said.Bytes()))))
}
