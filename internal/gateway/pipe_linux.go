package gateway

import (
	"sync"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 1 << 20
	// maxPipes stays well under the 64 MiB after which the kernel shrinks every
	// new pipe of the same user.
	maxPipes = 8
)

// pipe is the kernel buffer through which splice moves bytes between sockets.
type pipe struct{ r, w int }

func (p *pipe) fill(fd int) (int, error) {
	n, err := unix.Splice(fd, nil, p.w, nil, pipeSize, unix.SPLICE_F_NONBLOCK)
	return int(n), err
}

func (p *pipe) drain(fd, size int) (int, error) {
	n, err := unix.Splice(p.r, nil, fd, nil, size, unix.SPLICE_F_NONBLOCK)
	return int(n), err
}

func (p *pipe) close() {
	_ = unix.Close(p.r)
	_ = unix.Close(p.w)
}

// pipes is shared by all gateways, because the kernel's limit is too.
var pipes pipePool

type pipePool struct {
	mu   sync.Mutex
	idle []*pipe
	lent int
}

// take lends an empty pipe, or returns nil if there is none to be had.
func (pool *pipePool) take() *pipe {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if last := len(pool.idle) - 1; last >= 0 {
		p := pool.idle[last]
		pool.idle = pool.idle[:last]
		pool.lent++
		return p
	}
	var fds [2]int
	if pool.lent == maxPipes || unix.Pipe2(fds[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(fds[1]), unix.F_SETPIPE_SZ, pipeSize) // A small pipe still works.
	pool.lent++
	return &pipe{r: fds[0], w: fds[1]}
}

// release takes a pipe back. One that is not empty holds a connection's bytes,
// and must never be lent to another.
func (pool *pipePool) release(p *pipe, empty bool) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.lent--
	if empty {
		pool.idle = append(pool.idle, p)
	} else {
		p.close()
	}
}

func (pool *pipePool) closeIdle() {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, p := range pool.idle {
		p.close()
	}
	pool.idle = nil
}
