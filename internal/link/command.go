package link

import (
	"errors"
	"os"
	"syscall"
)

// Command is one command inside the sandbox.
type Command struct {
	client *Client
	call   *call
}

// Command prepares a command, for Start.
func (c *Client) Command() *Command { return &Command{client: c, call: c.begin()} }

// OpenTerminal makes the command's terminal, and returns its master side.
func (p *Command) OpenTerminal() (*os.File, error) {
	_, frame, err := ask[*Done](p.client, p.call, &OpenTerminal{})
	if err == nil && len(frame.Files) != 1 {
		frame.Close()
		err = errors.New("no terminal came with the guest's answer")
	}
	if err != nil {
		p.client.end(p.call)
		return nil, err
	}
	return frame.Files[0], nil
}

// Start runs the command, with one file for each of its Attached streams.
func (p *Command) Start(m *Exec, files ...syscall.Conn) error {
	_, frame, err := ask[*Started](p.client, p.call, m, files...)
	frame.Close()
	if err != nil {
		p.client.end(p.call)
	}
	return err
}

// Stopped yields when job control has stopped the command.
func (p *Command) Stopped() <-chan struct{} { return p.call.stopped }

// Signal sends a signal to the command, or to its whole job.
func (p *Command) Signal(signal syscall.Signal, job bool) error {
	return p.client.conn.Send(p.call.id, &Signal{Number: uint8(signal), Job: job})
}

// Kill ends the command and every process that it has started, also after Wait.
func (p *Command) Kill() error { return p.client.conn.Send(p.call.id, &Kill{}) }

// Wait waits for the command to end.
func (p *Command) Wait() (*Exited, error) {
	defer p.client.end(p.call)
	end, frame, err := await[ending](p.client, p.call)
	frame.Close()
	if err != nil {
		return nil, err
	}
	return end.exited(), nil
}

// Runner is a command inside a sandbox, however that is reached.
type Runner interface {
	OpenTerminal() (*os.File, error)
	Start(m *Exec, files ...syscall.Conn) error
	Stopped() <-chan struct{}
	Signal(signal syscall.Signal, job bool) error
	Kill() error
	Wait() (*Exited, error)
}
