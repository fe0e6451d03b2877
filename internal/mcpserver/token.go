package mcpserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/text"
)

const minToken, maxToken = 16, 1024

// TokenToPrint makes a token that will be written to standard error.
func (s *Server) TokenToPrint(ctx context.Context) (string, error) {
	if info, err := os.Stderr.Stat(); err == nil && info.Mode().IsRegular() {
		path, err := os.Readlink("/proc/self/fd/2")
		if err == nil {
			err = s.checkUnseen(ctx, path)
		}
		if err != nil {
			return "", fmt.Errorf("cannot print the token to the file on standard error: %w\nsend that elsewhere, or use --token-file", err)
		}
	}
	return rand.Text(), nil
}

// TokenInFile reads a token from a file, or saves a new one if there is no file.
func (s *Server) TokenInFile(ctx context.Context, path string) (token string, err error) {
	if path, err = filepath.Abs(path); err == nil {
		if token, err = s.readToken(ctx, path); errors.Is(err, fs.ErrNotExist) {
			token, err = s.saveToken(ctx, path)
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot use the token file %s: %w\nname a file of mode 600 that the sandbox cannot see, or a new one for Paddock to make", text.Escape(path), err)
	}
	return token, nil
}

func (s *Server) readToken(ctx context.Context, path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0 {
		return "", errors.New("it is not a private, regular file")
	}
	if err := s.checkUnseen(ctx, path); err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxToken+1))
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if len(token) < minToken || len(data) > maxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("it does not hold one word of %d to %d ASCII characters", minToken, maxToken)
	}
	return token, nil
}

func (s *Server) saveToken(ctx context.Context, path string) (string, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	token := rand.Text()
	// Only a file that exists can be judged, so it stays empty until then.
	if err = s.checkUnseen(ctx, path); err == nil {
		_, err = file.WriteString(token + "\n")
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return token, nil
}

// checkUnseen refuses a place inside, because whoever has the token can answer questions.
func (s *Server) checkUnseen(ctx context.Context, path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	report, err := s.box.Report(ctx, path)
	if err == nil && report.PathShown {
		err = errors.New("the sandbox can read it")
	}
	return err
}
