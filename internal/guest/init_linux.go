package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/capture"
	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/rootfs"
	"github.com/paddock/paddock/internal/shed"
)

// guest is PID 1. When it returns, the kernel kills everything else inside, so
// a link that closes for any reason ends the sandbox.
type guest struct {
	conn     link.Conn
	network  *capture.Network
	commands *commands
	paused   []int

	// mu guards the list of relays, which only the main loop changes.
	mu     sync.Mutex
	relays []*relay
}

func runInit(conn link.Conn) error {
	if os.Getpid() != 1 {
		return errors.New("the guest runs only as the first process of a sandbox")
	}
	g := &guest{conn: conn}
	if err := g.start(); err != nil {
		return err
	}
	for {
		frame, err := conn.Receive()
		if err != nil {
			return err
		}
		err = g.handle(frame)
		if _, kept := frame.Message.(*link.Discard); !kept {
			frame.Close()
		}
		if err != nil {
			return err
		}
	}
}

// start does everything that needs a privilege, and then gives them all up.
func (g *guest) start() error {
	// The network and the mounts wait on different kernel locks, so they overlap.
	networkErr := make(chan error, 1)
	go func() {
		var err error
		g.network, err = capture.Open()
		networkErr <- err
	}()
	frame, mountErr := g.mount(func() error { return <-networkErr })
	setup, ok := frame.Message.(*link.Setup)
	if !ok {
		if mountErr != nil {
			return mountErr
		}
		return unexpected(frame)
	}
	var ready *link.Ready
	err := mountErr
	if err == nil {
		ready, err = g.setUp(setup)
	}
	if err != nil {
		return errors.Join(err, link.Answer(g.conn, frame.ID, err))
	}
	return g.conn.Send(frame.ID, ready)
}

// mount builds the root, and returns the frame that follows the plan, so that a
// failure has a request to answer.
func (g *guest) mount(awaitNetwork func() error) (link.Frame, error) {
	// The user's umask is for commands. Mount points need their modes as given.
	defer unix.Umask(unix.Umask(0))
	root, err := rootfs.New()

	frame, receiveErr := g.conn.Receive()
	if receiveErr != nil {
		return link.Frame{}, receiveErr
	}
	m, ok := frame.Message.(*link.Mount)
	if !ok {
		return link.Frame{}, unexpected(frame)
	}
	if err == nil {
		err = root.Fill(m.Plan)
	}
	// The network's set-up writes to the host's /proc, which the pivot removes.
	if networkErr := awaitNetwork(); err == nil {
		err = networkErr
	}
	if err == nil {
		err = root.Enter()
	}
	if err == nil {
		// Otherwise the sandbox would start and every command fail.
		if err = unix.Access(m.Plan.Workspace, unix.F_OK); err != nil {
			err = fmt.Errorf("the workspace is not there inside: %w", err)
		}
	}
	frame, receiveErr = g.conn.Receive()
	if receiveErr != nil {
		return link.Frame{}, receiveErr
	}
	return frame, err
}

func (g *guest) setUp(m *link.Setup) (*link.Ready, error) {
	ready := &link.Ready{}
	if g.network.NoCapture != nil {
		ready.ProxyPort, ready.NoCapture = g.network.Port(), g.network.NoCapture.Error()
	}
	// Before confinement, because a low port may need a capability.
	if err := g.relayPorts(m.HostPorts); err != nil {
		return nil, err
	}
	abi, err := confine.Process(m.Writable)
	if err != nil {
		return nil, err
	}
	ready.Landlock = uint8(abi)
	// After it, because Landlock refuses sockets that were made outside its domain.
	if err := g.relaySockets(m.Sockets); err != nil {
		return nil, err
	}
	dropSignalHandlers()
	shed.Soon()
	if m.Lifetime > 0 {
		time.AfterFunc(time.Duration(m.Lifetime)*time.Millisecond, func() { os.Exit(0) })
	}
	g.commands = newCommands(g.conn, g.settle)
	return ready, g.relayOutbound()
}

func (g *guest) handle(frame link.Frame) error {
	switch m := frame.Message.(type) {
	case *link.OpenTerminal:
		return g.commands.openTerminal(frame.ID)
	case *link.Exec:
		return g.commands.start(frame.ID, m, frame.Files)
	case *link.Signal:
		g.commands.signal(frame.ID, m)
		return nil
	case *link.Kill:
		g.commands.kill(frame.ID)
		return nil
	case *link.Pause:
		return link.Answer(g.conn, frame.ID, g.pause(m.Paused))
	case *link.Discard:
		go discard(frame)
		return nil
	case *link.RelayPorts:
		return link.Answer(g.conn, frame.ID, g.relayPorts(m.Ports))
	case *link.Terminate:
		go func() { _ = link.Answer(g.conn, frame.ID, terminate(time.Duration(m.Grace)*time.Millisecond)) }()
		return nil
	case *link.Dial:
		go g.dial(frame.ID, m.Port)
		return nil
	}
	return unexpected(frame)
}

func discard(frame link.Frame) {
	defer frame.Close()
	for _, output := range frame.Files {
		_, _ = io.Copy(io.Discard, output) // a terminal ends with an error
	}
}

// dropSignalHandlers takes away the handlers with which Go would end the process.
// The kernel then discards any signal that a command sends to PID 1.
func dropSignalHandlers() {
	var defaultAction [4]uint64 // a zeroed struct sigaction
	const lastSignal, maskSize = 64, 8
	for signal := unix.Signal(1); signal <= lastSignal; signal++ {
		if signal != unix.SIGURG { // the scheduler's own, and harmless
			// This fails only for the two signals that never have a handler.
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
				uintptr(unsafe.Pointer(&defaultAction)), 0, maskSize, 0, 0)
		}
	}
}
