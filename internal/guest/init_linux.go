package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/capture"
	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/rootfs"
	"github.com/paddock/paddock/internal/shed"
)

// Place is what differs between the places where a guest runs.
type Place struct {
	// Prepare makes the file system ready, while the network is being set up. It may
	// receive frames, up to but not including Setup, which gets its error as the
	// answer. awaitNetwork may be called any number of times.
	Prepare func(conn link.Conn, awaitNetwork func() error) error
	// Confine gives up every privilege, as confine.Process does. That is the default.
	Confine func(writable []string) (landlockABI int, err error)
	// Network sets the network up, as capture.Open does. That is the default.
	Network func() (*capture.Network, error)
}

// guest is PID 1. When it returns, the kernel kills everything else inside, so
// a link that closes for any reason ends the sandbox.
type guest struct {
	place    Place
	conn     link.Conn
	network  *capture.Network
	commands *commands
	paused   []int

	// mu guards the list of relays, which only the main loop changes.
	mu     sync.Mutex
	relays []*relay
}

func runInit(conn link.Conn) error { return Serve(conn, Place{Prepare: BuildRoot}) }

// Serve is the guest, over any link. It returns when the link ends, with io.EOF if
// the host side has gone. The caller has locked its thread, whose confinement commands
// inherit, and has no descriptor above 2 that would survive an exec.
func Serve(conn link.Conn, place Place) error {
	if os.Getpid() != 1 {
		return errors.New("the guest runs only as the first process of a sandbox")
	}
	if place.Confine == nil {
		place.Confine = confine.Process
	}
	if place.Network == nil {
		place.Network = capture.Open
	}
	g := &guest{conn: conn, place: place}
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
	network := sync.OnceValue(func() (err error) {
		g.network, err = g.place.Network()
		return err
	})
	go network() //nolint:errcheck // the later calls get the result
	err := g.place.Prepare(g.conn, network)
	if networkErr := network(); err == nil {
		err = networkErr
	}
	frame, receiveErr := g.conn.Receive()
	if receiveErr != nil {
		return receiveErr
	}
	setup, ok := frame.Message.(*link.Setup)
	if !ok {
		return cmp.Or(err, unexpected(frame))
	}
	var ready *link.Ready
	if err == nil {
		ready, err = g.setUp(setup)
	}
	if err != nil {
		return errors.Join(err, link.Answer(g.conn, frame.ID, err))
	}
	return g.conn.Send(frame.ID, ready)
}

// BuildRoot is a Place's Prepare that receives a link.Mount, builds that root and enters it.
func BuildRoot(conn link.Conn, awaitNetwork func() error) error {
	// The user's umask is for commands. Mount points need their modes as given.
	defer unix.Umask(unix.Umask(0))
	root, err := rootfs.New()
	p, receiveErr := ReceivePlan(conn)
	if err = cmp.Or(receiveErr, err); err != nil {
		return err
	}
	return EnterRoot(root, p, awaitNetwork)
}

// ReceivePlan receives a link.Mount.
func ReceivePlan(conn link.Conn) (plan.Plan, error) {
	frame, err := conn.Receive()
	if err != nil {
		return plan.Plan{}, err
	}
	m, ok := frame.Message.(*link.Mount)
	if !ok {
		return plan.Plan{}, unexpected(frame)
	}
	return m.Plan, nil
}

// EnterRoot carries out a plan on a new root, and enters that. The umask is 0.
func EnterRoot(root *rootfs.Root, p plan.Plan, awaitNetwork func() error) error {
	err := root.Fill(p)
	// The network's set-up writes to the host's /proc, which the pivot removes.
	if networkErr := awaitNetwork(); err == nil {
		err = networkErr
	}
	if err == nil {
		err = root.Enter()
	}
	if err == nil {
		err = FindWorkspace(p.Workspace)
	}
	return err
}

// FindWorkspace fails if the sandbox would start and every command fail.
func FindWorkspace(path string) error {
	if err := unix.Access(path, unix.F_OK); err != nil {
		return fmt.Errorf("the workspace is not there inside: %w", err)
	}
	return nil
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
	abi, err := g.place.Confine(m.Writable)
	if err != nil {
		return nil, err
	}
	ready.Landlock = uint8(abi)
	// After it, because Landlock refuses sockets that were made outside its domain.
	if err := g.relaySockets(m.Sockets); err != nil {
		return nil, err
	}
	disarmSignals()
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
	case *link.Limit:
		return link.Answer(g.conn, frame.ID, limit(m, frame.Files))
	case *link.FindUnlinked:
		return g.conn.Send(frame.ID, findUnlinked(m))
	case *link.CountStrays:
		return g.conn.Send(frame.ID, g.commands.countStrays())
	case *link.Count:
		return g.conn.Send(frame.ID, counts(m))
	case *link.Exec:
		defer preferChildren()()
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
