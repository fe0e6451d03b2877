package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link/resume"
	"github.com/paddock/paddock/internal/mirror"
)

// guestEnding bounds the wait for a guest that has been told to end.
const guestEnding = 10 * time.Second

// softMemory is under the container's limit, and over two manifests of the most files that are carried.
const softMemory = 420 << 20

// keep is PID 1 of the keeper's container, so every exec ends with it.
func keep(private, leaseText, patienceText string) error {
	lease, leaseErr := time.ParseDuration(leaseText)
	patience, patienceErr := time.ParseDuration(patienceText)
	if leaseErr != nil || patienceErr != nil || lease <= 0 {
		return fmt.Errorf("the keeper needs two durations, and has %q and %q", leaseText, patienceText)
	}
	unix.Umask(0o022)
	debug.SetMemoryLimit(softMemory)
	// A Pod that is evicted or drained gets its grace period, in which the host side fetches its files.
	evicted := make(chan os.Signal, 1)
	signal.Notify(evicted, unix.SIGTERM)

	link, files := resume.Listen(lease, patience), resume.Listen(lease, patience)
	door, err := net.ListenUnix("unix", &net.UnixAddr{Name: guest.KeeperSocket, Net: "unix"})
	if err = cmp.Or(err, listen(private, Link, link), listen(private, Files, files)); err != nil {
		return fmt.Errorf("the keeper cannot listen: %w", err)
	}
	_ = door.SetDeadline(time.Now().Add(patience)) // a guest that never comes ends the link
	ending, ended := make(chan struct{}), make(chan struct{})
	endGuest := sync.OnceFunc(func() {
		close(ending)
		_ = door.Close()
		select {
		case <-ended:
		case <-time.After(guestEnding):
		}
	})
	go func() {
		defer close(ended)
		carryGuest(door, link, ending)
	}()
	go func() {
		select {
		case <-link.Done():
		case <-evicted:
		}
		endGuest()
	}()
	go mirror.Serve(files, endGuest)
	<-files.Done()
	endGuest()
	if err := files.Err(); errors.Is(err, resume.ErrLapsed) {
		return errors.New("nothing has connected for a whole lease, so the Pod ends itself")
	}
	return files.Err()
}

func listen(private string, name Stream, stream *resume.Stream) error {
	if err := os.MkdirAll(private, 0o700); err != nil {
		return err
	}
	listener, err := net.Listen("unix", private+"/"+string(name))
	if err != nil {
		return err
	}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go stream.Accept(conn)
			} else {
				time.Sleep(100 * time.Millisecond) // there are no descriptors for now
			}
		}
	}()
	return nil
}

// carryGuest returns when the guest has ended. See guest.KeeperSocket for its two connections.
func carryGuest(door *net.UnixListener, link *resume.Stream, ending <-chan struct{}) {
	conn, err := door.AcceptUnix()
	var lifeline *net.UnixConn
	if err == nil {
		lifeline, err = door.AcceptUnix()
	}
	// Before anything is passed on, and so before any command runs.
	if _ = door.Close(); err != nil {
		_ = link.Close()
		return
	}
	go func() { _, _ = io.Copy(conn, link) }()
	go func() {
		_, _ = io.Copy(link, conn)
		_ = link.Close()
	}()
	go func() {
		<-ending
		_ = lifeline.CloseWrite()
	}()
	_, _ = io.Copy(io.Discard, lifeline)
}
