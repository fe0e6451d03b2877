package terminal

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// ReadSecret asks on out for a line, which is not shown as it is typed.
func ReadSecret(in, out *os.File, prompt string) (string, error) {
	mode, err := getMode(in)
	if err != nil {
		return "", err
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(ended)
	quiet := mode
	quiet.Lflag &^= unix.ECHO
	setMode(in, quiet)
	defer setMode(in, mode)
	_, _ = io.WriteString(out, prompt)
	defer io.WriteString(out, "\n") //nolint:errcheck // it only tidies the screen
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // Ctrl-D ends it too
		typed <- line
	}()
	select {
	case line := <-typed:
		return line, nil
	case <-ended:
		return "", errors.New("interrupted")
	}
}
