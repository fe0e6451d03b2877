// Testreport runs a "go test -json" command. It prints the failures, and ends
// with what each pass ran, and what was skipped and why. With
// PADDOCK_NO_SKIP=1 a skip is a failure.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

func main() {
	if err := run(os.Args[1:], os.Stdout, os.Getenv("PADDOCK_NO_SKIP") == "1"); err != nil {
		fmt.Fprintln(os.Stderr, "testreport:", err)
		os.Exit(1)
	}
}

// run starts the command itself, because a shell's pipe would lose its status.
func run(args []string, out io.Writer, noSkip bool) error {
	if len(args) == 0 {
		return errors.New("there is no command to run\nname one: testreport go test -json PACKAGE")
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r := newReport(out)
	readErr := r.read(events)
	waitErr := cmd.Wait()
	r.summarize()
	switch {
	case readErr != nil:
		return readErr
	case len(r.failed) > 0:
		return errors.New("some tests failed")
	case waitErr != nil:
		return waitErr
	case noSkip && len(r.skipped) > 0:
		return errors.New("some tests were skipped, and PADDOCK_NO_SKIP is set\ninstall what they need")
	case r.passed == 0 && len(r.skipped) == 0:
		return errors.New("no test ran\ncheck the packages and the -run pattern")
	}
	return nil
}
