package tree

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAWriteThroughAMappingIsCarried(t *testing.T) {
	t.Parallel()
	from, to := newRoot(t), newRoot(t)
	must(t, from.WriteFile("mapped", []byte("a"), 0o600))
	must(t, from.WriteFile("closed", []byte("a"), 0o600))
	file, err := from.OpenFile("mapped", os.O_RDWR, 0)
	must(t, err)
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	must(t, file.Close())
	page[0] = 'b'
	time.Sleep(settling + settling/4) // until a stamp is old enough

	data, first := stream(t, from, nil, Options{})
	must(t, apply(t, data, to, Options{}))
	if first.root().find("closed").stamp == (stamp{}) {
		t.Error("a file that nobody has open would be read each time")
	}
	page[0] = 'c'
	must(t, unix.Munmap(page))
	data, _ = stream(t, from, first, Options{Known: first})
	must(t, apply(t, data, to, Options{}))
	equal(t, from, to)
}
