package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/plan"
)

// Role is the hidden command that does a transfer's work inside a sandbox. Being an
// ordinary command there, it can reach only what any other can.
const Role = "__files"

// The exit statuses by which Role tells the errors that callers test for.
const (
	StatusNotExist   = 2
	StatusPermission = 3
)

// PackCommand prints a tree.
func PackCommand(path string) []string { return []string{plan.Binary, Role, "pack", path} }

// UnpackCommand reads a tree. If path is a directory, the tree goes into it as name.
func UnpackCommand(path, name string, replace bool) []string {
	return []string{plan.Binary, Role, "unpack", path, name, strconv.FormatBool(replace)}
}

// ReadCommand prints a regular file.
func ReadCommand(path string) []string { return []string{plan.Binary, Role, "read", path} }

// WriteCommand replaces a file with size bytes of its input, whole or not at all.
func WriteCommand(path string, size int, perm fs.FileMode) []string {
	return []string{plan.Binary, Role, "write", path, strconv.Itoa(size), strconv.Itoa(int(perm.Perm()))}
}

// Inside is Role's main function. It returns the exit status.
func Inside(args []string) int {
	tell := func(message string) { fmt.Fprintln(os.Stderr, message) }
	err := inside(args, tell)
	if err == nil {
		return 0
	}
	tell(err.Error())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return StatusNotExist
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return StatusPermission
	}
	return 1
}

func inside(args []string, skipped func(string)) error {
	counts := map[string]int{"pack": 2, "read": 2, "unpack": 4, "write": 4}
	if len(args) < 2 || counts[args[0]] != len(args) {
		return errors.New(Role + " is for paddock cp and the Go package to run")
	}
	path, into := args[1], ""
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		path = os.Getenv("HOME") + strings.TrimSuffix("/"+rest, "/")
	}
	switch args[0] {
	case "read":
		return read(path)
	case "unpack":
		into = args[2]
	}
	place, err := Locate(path, into, nil)
	if err != nil {
		return err
	}
	defer place.Dir.Close()
	switch args[0] {
	case "pack":
		return Pack(os.Stdout, place, skipped)
	case "unpack":
		return Unpack(os.Stdin, place, args[3] == "true")
	}
	size, sizeErr := strconv.ParseInt(args[2], 10, 64)
	perm, permErr := strconv.ParseUint(args[3], 10, 9)
	if err = errors.Join(sizeErr, permErr); err == nil {
		err = write(place, size, fs.FileMode(perm))
	}
	if err != nil {
		return failure("write", place, err)
	}
	return nil
}

func read(path string) error {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return failure("read", named(path), err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return failure("read", named(path), errors.New("it is not a regular file"))
	}
	if _, err := io.Copy(os.Stdout, file); err != nil {
		return failure("read", named(path), err)
	}
	return nil
}

// write keeps the mode of a file that exists.
func write(to Place, size int64, perm fs.FileMode) error {
	existing, err := to.Dir.Lstat(to.Name)
	if err == nil && !existing.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	if err == nil {
		// A rename would pass over the file's own protection.
		file, err := to.Dir.OpenFile(to.Name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_ = file.Close()
	}
	name := fmt.Sprintf(".paddock-write-%016x", rand.Uint64())
	file, err := to.Dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	defer to.Dir.Remove(name) //nolint:errcheck // after the rename there is nothing to remove
	if _, err = io.CopyN(file, os.Stdin, size); err == nil && existing != nil {
		err = file.Chmod(existing.Mode().Perm())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return to.Dir.Rename(name, to.Name)
}
