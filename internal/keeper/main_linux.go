package keeper

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Main returns the main function of the role that the arguments name, or nil.
func Main(args []string) func() error {
	switch {
	case len(args) >= 3 && args[1] == roleInstall:
		return func() error { return install(args[2], args[3:]) }
	case len(args) == 5 && args[1] == roleKeeper:
		return func() error { return keep(args[2], args[3], args[4]) }
	case len(args) == 3 && args[1] == roleAttach:
		return func() error { return attach(args[2]) }
	}
	return nil
}

// install may run twice, as any init container may.
func install(binary string, paths []string) error {
	unix.Umask(0o022)
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	if err := create(binary, self, 0o755); err != nil {
		return fmt.Errorf("install the guest: %w", err)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "/") {
			err = os.MkdirAll(path, 0o755)
		} else {
			err = create(path, strings.NewReader(""), 0o644)
		}
		if err != nil {
			return fmt.Errorf("make a mount point: %w", err)
		}
	}
	sealed := Sealed(binary)
	_ = os.Chmod(filepath.Dir(sealed), 0o755) // it is there only the second time
	if err := create(sealed, strings.NewReader(""), 0o644); err != nil {
		return fmt.Errorf("make a mount point: %w", err)
	}
	return os.Chmod(filepath.Dir(sealed), 0)
}

func create(path string, content io.Reader, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// attach ends with either direction. The stream sends again whatever is dropped by that.
func attach(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return fmt.Errorf("reach the Pod's keeper: %w", err)
	}
	defer conn.Close()
	ended := make(chan struct{}, 2)
	carry := func(to io.Writer, from io.Reader) {
		// Plain reads and writes: a splice may hold its pipe's lock while it waits.
		_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
		ended <- struct{}{}
	}
	go carry(conn, os.Stdin)
	go carry(os.Stdout, conn)
	<-ended
	return nil
}
