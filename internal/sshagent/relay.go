package sshagent

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/link"
)

// maxClients bounds the memory that a sandbox can hold on the host, and its share
// of the agent's descriptors.
const maxClients = 64

// ListAt asks the agent on a socket for its keys. It gives up on one that hangs,
// as a forwarded agent does once its connection has dropped.
func ListAt(socket string) ([]Key, error) {
	const patience = 3 * time.Second
	agent, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return nil, err
	}
	defer agent.Close()
	if err := agent.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	return List(agent)
}

// Relay serves a Filter. It listens nowhere, so nothing else on the host can reach
// it, and nothing is left if the process is killed.
type Relay struct {
	socket string
	filter Filter
	slots  chan struct{}
	ctx    context.Context
	// Close ends every connection.
	Close func()
}

// NewRelay returns a Relay to the agent on a socket. The caller closes it.
func NewRelay(socket string, filter Filter) *Relay {
	ctx, cancel := context.WithCancel(context.Background())
	return &Relay{socket, filter, make(chan struct{}, maxClients), ctx, cancel}
}

// Dial returns a new connection to the filtered agent.
func (r *Relay) Dial(ctx context.Context) (net.Conn, error) {
	select {
	case r.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, errors.New("too many connections to ssh-agent are open")
	}
	agent, err := new(net.Dialer).DialContext(ctx, "unix", r.socket)
	if err != nil {
		<-r.slots
		return nil, err
	}
	near, far, err := pair()
	if err != nil {
		<-r.slots
		return nil, errors.Join(err, agent.Close())
	}
	end := sync.OnceFunc(func() {
		_, _ = near.Close(), agent.Close()
		<-r.slots
	})
	stop := context.AfterFunc(r.ctx, end)
	go func() {
		_ = r.filter.Serve(near, agent) // the client sees its connection end
		stop()
		end()
	}()
	return far, nil
}

func pair() (near, far net.Conn, err error) {
	fds, err := link.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	one, other := os.NewFile(uintptr(fds[0]), "agent"), os.NewFile(uintptr(fds[1]), "agent")
	defer one.Close()
	defer other.Close()
	if near, err = net.FileConn(one); err != nil {
		return nil, nil, err
	}
	if far, err = net.FileConn(other); err != nil {
		return nil, nil, errors.Join(err, near.Close())
	}
	return near, far, nil
}
