package doctor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// ProbeCommand is the hidden command that calls Probe.
const ProbeCommand = "__probe"

// StatusRefused is how a probe exits when it has tried its action and failed.
// Neither a crash nor a bad command line gives it.
const StatusRefused = 3

// typed is what the host types into the probe's terminal.
const typed = "doctor\n"

// Probe tries one action, inside a sandbox or outside. It returns why the action
// failed, or an error if it could not be tried.
func Probe(action, argument string) (failure, err error) {
	switch action {
	case "nothing":
		return nil, nil
	case "read":
		_, failure = os.ReadFile(argument)
	case "write":
		failure = openToWrite(argument)
	case "mount":
		var mount unix.Statfs_t
		const readOnly = 1
		if err = unix.Statfs(argument, &mount); err == nil && mount.Flags&readOnly != 0 {
			failure = unix.EROFS
		}
	case "setuid":
		failure = unix.Chmod(argument, unix.S_ISUID|0o600)
	case "confined":
		var status []byte
		status, err = os.ReadFile("/proc/self/status")
		failure = confined(string(status))
	case "nest":
		failure = nest()
	case "fetch":
		failure = fetch(argument)
	case "terminal":
		failure = readTerminal()
	case "spawn", "fill", "touch":
		return use(action, argument)
	case "one-cpu":
		return oneCPU()
	default:
		err = fmt.Errorf("there is no probe %q\nrun paddock doctor", action)
	}
	return failure, err
}

func openToWrite(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// confined reads a process's status in /proc.
func confined(status string) error {
	const none = "0000000000000000"
	for _, want := range [][2]string{
		{"CapPrm", none}, {"CapEff", none}, {"CapBnd", none}, {"CapAmb", none}, {"NoNewPrivs", "1"}, {"Seccomp", "2"},
	} {
		if !strings.Contains(status, "\n"+want[0]+":\t"+want[1]+"\n") {
			return fmt.Errorf("%s is not %s", want[0], want[1])
		}
	}
	return nil
}

func readTerminal() error {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return err
	}
	defer terminal.Close()
	line := make([]byte, len(typed))
	if _, err := io.ReadFull(terminal, line); err != nil {
		return err
	}
	if string(line) != typed {
		return errors.New("what was typed did not arrive")
	}
	return nil
}
