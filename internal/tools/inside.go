package tools

import (
	"errors"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// The hidden commands of the paddock binary that the tools run inside.
const (
	FileCommand        = "__file-tool"
	InterpreterCommand = "__interpreter"
)

// An interpreter's own descriptors, above those that scripts choose.
const (
	requestFD = 201
	statusFD  = 202
)

// BecomeInterpreter runs inside. It moves a session's two channels off the standard
// streams, and runs the program in this process's place. It returns only a failure's
// exit status.
func BecomeInterpreter(args []string) int {
	program, err := exec.LookPath(args[0])
	if err != nil {
		return statusNotFound
	}
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err = errors.Join(err, unix.Dup2(0, requestFD), unix.Dup2(2, statusFD), unix.Dup2(null, 0), unix.Dup2(1, 2)); err == nil {
		err = unix.Exec(program, args, os.Environ())
	}
	_, _ = os.Stdout.WriteString("cannot run " + args[0] + ": " + err.Error() + "\n")
	return statusNotFound - 1
}
