package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostpath"
)

const (
	nameEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	selfEvents = unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
)

// notifier reports changes in directories through inotify.
type notifier struct {
	fd, wake  int
	dirs      map[int][]string
	interests map[string]*interest
	buf       []byte
}

// newNotifier returns nil if the user has run out of inotify instances.
func newNotifier() *notifier {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		closeFD(wake)
		return nil
	}
	return &notifier{fd: fd, wake: wake, buf: make([]byte, 32<<10)}
}

// watch replaces the interests. It reports whether any is new, and whether all are served.
func (n *notifier) watch(interests map[string]*interest) (fresh, all bool) {
	dirs := map[int][]string{}
	all = true
	for dir, wanted := range interests {
		mask := uint32(nameEvents | selfEvents | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_MASK_ADD)
		if wanted.writes {
			mask |= unix.IN_MODIFY
		}
		wd, err := unix.InotifyAddWatch(n.fd, dir, mask)
		if err != nil {
			// The parent of a missing directory is watched for it.
			all = all && hostpath.Missing(err)
			continue
		}
		dirs[wd] = append(dirs[wd], dir)
		old := n.interests[dir]
		fresh = fresh || n.dirs[wd] == nil || old == nil || wanted.writes && !old.writes
	}
	for wd := range n.dirs {
		if dirs[wd] == nil {
			_, _ = unix.InotifyRmWatch(n.fd, uint32(wd)) // the kernel may have dropped it already
		}
	}
	n.dirs, n.interests = dirs, interests
	return fresh, all
}

// wait returns when there is something to drain, on interrupt, or after timeout.
func (n *notifier) wait(timeout time.Duration) error {
	if timeout <= 0 {
		return nil
	}
	fds := []unix.PollFd{{Fd: int32(n.fd), Events: unix.POLLIN}, {Fd: int32(n.wake), Events: unix.POLLIN}}
	if _, err := unix.Poll(fds, int(timeout.Milliseconds())+1); !errors.Is(err, unix.EINTR) {
		return err
	}
	return nil
}

// drain returns the waiting events. It stops early in a flood, so that passes still get made.
func (n *notifier) drain() ([]event, error) {
	var events []event
	for range 32 {
		size, err := unix.Read(n.fd, n.buf)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			break
		} else if err != nil {
			return events, err
		}
		for data := n.buf[:size]; len(data) >= unix.SizeofInotifyEvent; {
			wd, mask := int(int32(binary.NativeEndian.Uint32(data))), binary.NativeEndian.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
			name := string(bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00"))
			data = data[end:]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				events = append(events, event{overflow: true})
			}
			for _, dir := range n.dirs[wd] {
				wanted := n.interests[dir]
				events = append(events, event{
					dir:      dir,
					name:     name,
					relevant: name == "" || wanted.names[name] || wanted.all && mask&nameEvents != 0,
					replaced: mask&nameEvents != 0,
					deleted:  mask&unix.IN_DELETE != 0,
				})
			}
		}
	}
	return events, nil
}

func (n *notifier) interrupt() {
	_, _ = unix.Write(n.wake, binary.NativeEndian.AppendUint64(nil, 1)) // wait times out anyway
}

// close leaves the last reference to the kernel, because whoever drops it waits
// for milliseconds. A socket that holds itself is collected in the background,
// with all else that it holds, once its peer closes.
func (n *notifier) close() {
	closeFD(n.wake)
	if pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
		defer closeFD(pair[0])
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(n.fd, pair[1]), nil, unix.MSG_DONTWAIT) // or else this waits
		closeFD(pair[1])
	}
	closeFD(n.fd)
}
