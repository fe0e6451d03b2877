package vm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/vminit"
)

// instance is a running VM, and the host's end of its link.
type instance struct {
	link.Conn
	machine *machine
	jail    backend.Instance
	console *console
	// grace is how long Stop lets the VM write out what it holds.
	grace   time.Duration
	release func()

	// booted is closed when the guest has answered Setup, or the VM has been stopped.
	booted   chan struct{}
	markBoot func()
	hung     atomic.Bool
	stopping sync.Once
}

func newInstance(m *machine, jail backend.Instance, conn link.Conn, console *console) *instance {
	i := &instance{Conn: conn, machine: m, jail: jail, console: console, release: func() {}, booted: make(chan struct{})}
	i.markBoot = sync.OnceFunc(func() { close(i.booted) })
	go i.limitBoot()
	return i
}

func (m *machine) grace() time.Duration {
	for _, disk := range m.disks {
		if disk.writable && !disk.scratch {
			return 30 * time.Second
		}
	}
	return 2 * time.Second // for stores to mapped files, and writes that 9p holds back
}

// limitBoot counts ticks, so that time for which this process was stopped does not count.
func (i *instance) limitBoot() {
	for range i.machine.patience {
		select {
		case <-i.booted:
			return
		case <-time.After(time.Second):
		}
	}
	i.hung.Store(true)
	i.jail.Stop()
}

func (i *instance) boot(boot *link.Boot, p plan.Plan) error {
	frame, err := i.Conn.Receive()
	if err != nil {
		return err
	}
	frame.Close()
	if _, ok := frame.Message.(*link.Hello); !ok {
		return fmt.Errorf("did not expect the message %T", frame.Message)
	}
	// If these fail, so does Receive.
	_, _, _ = i.tellTime(), i.Send(0, boot), i.Send(0, &link.Mount{Plan: p})
	return awaitDone(i)
}

func (i *instance) tellTime() error {
	return i.Send(0, &link.Clock{UnixNano: uint64(time.Now().UnixNano())})
}

// Receive answers the init's questions about the time, and returns every other frame.
func (i *instance) Receive() (link.Frame, error) {
	for {
		frame, err := i.Conn.Receive()
		switch frame.Message.(type) {
		case *link.Clock:
			frame.Close()
			_ = i.tellTime() // if it fails, so does Receive
			continue
		case *link.Ready:
			i.markBoot()
		}
		return frame, err
	}
}

func (i *instance) Link() link.Conn { return i }

func (i *instance) ImageEnv() []string { return i.machine.env }

func (i *instance) Restore(covers []plan.Cover) error {
	return i.jail.Restore(i.machine.outerCovers(covers))
}

// Kill also cuts short a Stop that is waiting for the VM.
func (i *instance) Kill() {
	i.jail.Stop()
	i.Stop()
}

func (i *instance) Stop() {
	i.stopping.Do(func() {
		i.markBoot()
		// The init takes this for the order to power off.
		go i.Close() //nolint:errcheck // there is nothing left to do with it
		select {
		case <-i.console.ended:
		case <-time.After(i.grace):
		}
		i.jail.Stop()
		<-i.console.ended
		if bytes.Contains(i.console.tail, []byte(vminit.LayerNotWrittenAtStop)) {
			i.machine.Notify(i.machine.layerLost().Error())
		}
		i.release()
	})
}

func (i *instance) Explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, link.ErrClosed) {
		// QEMU is ending, and its last words may tell why.
		select {
		case <-i.console.ended:
		case <-time.After(time.Second):
		}
	}
	i.Stop()
	advice := "check vm.kernel and vm.modules, or run paddock doctor"
	_, isFailed := errors.AsType[*link.Failed](err)
	switch {
	case i.hung.Load():
		err = fmt.Errorf("the VM has not booted within %d seconds", i.machine.patience)
		if !i.machine.emulated {
			advice = "KVM may not work here, as inside some virtual machines: set vm.accel = \"tcg\" for slow emulation, or use another back end"
		}
	case bytes.Contains(i.console.tail, []byte(vminit.GuestOutOfMemory)):
		return backend.ErrOutOfMemory
	case bytes.Contains(i.console.tail, []byte(vminit.LayerNotWritten)):
		return i.machine.layerLost()
	case isFailed:
		err = errors.New(text.Escape(err.Error()))
	case errors.Is(err, io.EOF):
		err = errors.New("the VM has ended before it was ready")
	}
	excerpt := i.console.excerpt()
	if excerpt != "" && i.machine.Dir != "" {
		excerpt += "paddock logs " + i.machine.Name + " --console has more\n"
	}
	return &backend.Logged{Err: fmt.Errorf("%w\n%s%s", err, excerpt, advice)}
}
