package readable

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"syscall"
	"time"
)

// What a child may use. Tests lower the variables.
var mostSeconds, mostMemory uint64 = 10, 512 << 20

const (
	mostStack = 32 << 20
	mostText  = 4 << 20
)

const (
	htmlKind = "html"
	pdfKind  = "pdf"
)

// A child's statuses. The runtime's own 2 is a want of memory too, and a signal is the limit on time.
const (
	statusBroken     = 1
	statusUnreadable = 3
	statusTooLarge   = 4
)

// Serve is the child's main function, and exits. It takes the arguments after Command.
func Serve(args []string) {
	if err := limit(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(statusBroken)
	}
	out, status := os.Stdout, 0
	os.Stdout = os.Stderr // the PDF library prints its doubts
	text, err := convert(args)
	if err != nil {
		text, status = err.Error(), statusUnreadable
	} else if len(text) > mostText {
		text = strings.ToValidUTF8(text[:mostText], "") + fmt.Sprintf("\n\n[the text is cut at %d MiB]", mostText>>20)
	}
	if _, err := io.WriteString(out, text); err != nil {
		status = statusBroken
	}
	os.Exit(status)
}

func convert(args []string) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is malformed: %v", cause)
		}
	}()
	input, err := io.ReadAll(os.Stdin)
	switch {
	case err != nil:
		return "", err
	case len(args) == 2 && args[0] == htmlKind:
		return fromHTML(input, args[1])
	case len(args) == 1 && args[0] == pdfKind:
		return fromPDF(input)
	}
	return "", errors.New("this command is the server's own")
}

func limit() error {
	debug.SetMaxStack(mostStack)
	debug.SetMemoryLimit(int64(mostMemory * 3 / 4)) // so that garbage does not count
	go watchMemory()
	err := errors.Join(lower(syscall.RLIMIT_CPU, mostSeconds), lower(syscall.RLIMIT_CORE, 0))
	// The limit is on addresses, of which the runtime has some already. RLIMIT_DATA would let one allocation
	// of any size through: the runtime maps it over addresses that it has reserved, and Linux sees no growth in that.
	var pages uint64
	if status, missing := os.ReadFile("/proc/self/statm"); missing == nil {
		_, unread := fmt.Sscan(string(status), &pages)
		err = errors.Join(err, unread, lower(syscall.RLIMIT_AS, pages*uint64(os.Getpagesize())+mostMemory))
	}
	return err
}

func lower(resource int, most uint64) error {
	var now syscall.Rlimit
	if err := syscall.Getrlimit(resource, &now); err != nil {
		return err
	}
	most = min(most, now.Cur)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most})
}

// watchMemory is for kernels that do not hold a process to RLIMIT_AS.
func watchMemory() {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		if metrics.Read(sample); sample[0].Value.Uint64() > mostMemory {
			os.Exit(statusTooLarge)
		}
	}
}
