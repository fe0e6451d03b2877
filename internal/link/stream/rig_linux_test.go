package stream

import (
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/testkit"
)

// rig is a real client, and a guest that the test plays.
type rig struct {
	*testing.T
	client      *link.Client
	host        *conn
	guest       link.Conn
	connections chan link.Duplex
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

var eventually = testkit.Eventually

func descriptors() int { return len(must(os.ReadDir("/proc/self/fd"))) }

func channels(end link.Conn) int {
	c, _ := end.(*conn)
	return len(c.matching(func(*channel) bool { return true }))
}

// newRig joins the two by a stream with no buffer, on which any waiting in a circle
// shows. At the end nothing may be left, even before the link has closed.
func newRig(t *testing.T) *rig {
	t.Helper()
	check(must(net.Listen("tcp", "127.0.0.1:0")).Close()) // starts the poller
	before := descriptors()
	near, far := net.Pipe()
	host := open(near, true)
	r := &rig{T: t, host: host, guest: Guest(far), connections: make(chan link.Duplex, 64)}
	r.client = link.NewClient(host, func(_ link.Connect, conn link.Duplex) { r.connections <- conn })
	t.Cleanup(func() {
		eventually(t, "every channel has closed", func() bool { return channels(host)+channels(r.guest) == 0 })
		eventually(t, "every descriptor is closed", func() bool { return descriptors() <= before })
		r.client.Close()
		check(r.guest.Close())
		eventually(t, "every goroutine has ended", func() bool {
			stacks := make([]byte, 1<<20)
			all := string(stacks[:runtime.Stack(stacks, true)])
			return !strings.Contains(all, "stream.(*conn)") && !strings.Contains(all, "stream.(*channel)") && !strings.Contains(all, "stream.(*port)")
		})
	})
	return r
}

// played is a command. Its files are closed when the test ends.
type played struct {
	*link.Command
	link.Frame
	guest link.Conn
}

func (r *rig) start(streams [3]link.Stream, files ...syscall.Conn) played {
	return r.startOn(r.client.Command(), streams, files...)
}

func (r *rig) startOn(command *link.Command, streams [3]link.Stream, files ...syscall.Conn) played {
	started := make(chan error)
	go func() { started <- command.Start(&link.Exec{Streams: streams}, files...) }()
	frame := must(r.guest.Receive())
	r.Cleanup(frame.Close)
	check(r.guest.Send(frame.ID, &link.Started{}))
	check(<-started)
	return played{command, frame, r.guest}
}

func (p played) exit() {
	check(p.guest.Send(p.ID, &link.Exited{}))
	must(p.Wait())
}

func (r *rig) closing(files ...io.Closer) {
	r.Cleanup(func() {
		for _, file := range files {
			_ = file.Close()
		}
	})
}

func (r *rig) pipe(open func() (*os.File, *os.File, error)) (read, write *os.File) {
	read, write, err := open()
	check(err)
	r.closing(read, write)
	return read, write
}

// printing starts a command, and returns the host's end of its standard output.
func (r *rig) printing() (played, *os.File) {
	read, write := r.pipe(drain.OutputPipe)
	defer write.Close()
	return r.start([3]link.Stream{1: link.Attached}, write), read
}

// connect returns a program's end of a TCP connection, and the gateway's.
func (r *rig) connect() (*net.TCPConn, link.Duplex) {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	program := must(net.DialTCP("tcp", nil, address))
	accepted := must(listener.AcceptTCP())
	defer accepted.Close()
	check(r.guest.Send(0, &link.Connect{}, accepted))
	gateway := <-r.connections
	r.closing(program, gateway)
	return program, gateway
}

// present returns what can be read without waiting.
func present(file *os.File) []byte {
	reader := drain.New(file)
	reader.Cut()
	return must(io.ReadAll(reader))
}
