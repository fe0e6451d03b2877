package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/capped"
)

const (
	// longestLine leaves room for a result with pictures.
	longestLine = 16 << 20
	// mostUnsent bounds the messages that wait for a harness that has stopped reading.
	mostUnsent = 256
	// longestReason bounds what a harness or its programs say of a failure.
	longestReason = 2000
)

var errEnded = errors.New("the harness has ended")

// process is a harness that speaks in lines of JSON.
type process struct {
	kill   context.CancelFunc
	unsent chan []byte
	stdout *io.PipeReader
	stderr capped.Tail
	// ended is closed when the process has ended, and status then says how.
	ended  chan struct{}
	status error
}

// startProcess sets the command's streams. The process outlives ctx. The caller must call read or stop.
func startProcess(ctx context.Context, host Host, command Command) (*process, error) {
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	stdin, toStdin := io.Pipe()
	stdout, toStdout := io.Pipe()
	p := &process{kill: kill, unsent: make(chan []byte, mostUnsent), stdout: stdout, stderr: capped.Tail{Most: longestReason}, ended: make(chan struct{})}
	command.Stdin, command.Stdout, command.Stderr = stdin, toStdout, &p.stderr
	context.AfterFunc(life, func() { _ = toStdin.Close() })
	starting := context.AfterFunc(ctx, kill)
	wait, err := host.Start(life, command)
	starting()
	if err != nil {
		kill()
		return nil, fmt.Errorf("cannot start %s: %w", command.Args[0], err)
	}
	go func() {
		p.status = wait()
		kill()
		close(p.ended)
		_ = toStdout.Close()
	}()
	go func() {
		for {
			select {
			case line := <-p.unsent:
				if line == nil {
					_ = toStdin.Close()
				}
				_, _ = toStdin.Write(line)
			case <-life.Done():
				return
			}
		}
	}()
	return p, nil
}

// send never waits, so that the reader may answer a request.
func (p *process) send(message any) error {
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	select {
	case <-p.ended:
		return errEnded
	default:
	}
	select {
	case p.unsent <- append(line, '\n'):
		return nil
	default:
		p.kill()
		return errors.New("the harness has stopped reading")
	}
}

// read hands over each line that looks like a JSON object, until the process ends or handle fails. A line is good only
// during the call. When read returns, the process has ended, and the error says why.
func (p *process) read(handle func(line []byte) error) error {
	defer p.stop()
	lines := bufio.NewScanner(p.stdout)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); bytes.HasPrefix(line, []byte("{")) {
			if err := handle(line); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the harness has printed a line of more than %d MiB", longestLine>>20)
	}
	<-p.ended
	err := errEnded
	if p.status != nil {
		err = fmt.Errorf("%w with %w", err, p.status)
	}
	if said := strings.TrimSpace(p.stderr.Text()); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return err
}

// finish ends the input, and gives the process a moment to save its conversation and exit.
func (p *process) finish() {
	select {
	case p.unsent <- nil:
	default:
	}
	select {
	case <-p.ended:
	case <-time.After(3 * time.Second):
	}
}

// stop returns when the process has ended.
func (p *process) stop() {
	p.kill()
	_ = p.stdout.Close()
	<-p.ended
}
