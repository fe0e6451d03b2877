package vminit

import (
	"errors"

	"github.com/paddock/paddock/internal/guest"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/rootfs"
)

// mountImage runs in the init, as root, before the guest starts. The disks are /dev/vda and on.
func mountImage(*link.Boot) error { return errors.New("this init cannot mount an image") }

// imagePlace says how the guest builds its root and confines itself when there is an image.
func imagePlace(*link.Boot) guest.Place {
	return guest.Place{Prepare: func(conn link.Conn, awaitNetwork func() error) error {
		return buildRoot(conn, awaitNetwork, rootfs.New)
	}}
}
