package stream

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/drain"
	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/link"
)

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(seed)}).Read(data))
	return data
}

// scatter writes in pieces of every magnitude.
func scatter(to io.Writer, data []byte, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for len(data) > 0 {
		data = data[must(to.Write(data[:min(len(data), 1+random.IntN(1<<random.IntN(19)))])):]
	}
}

func TestBytesComeBackAsTheyWent(t *testing.T) {
	r := newRig(t)
	for seed, size := range []int{0, 1, 4096, firstWindow, firstWindow + 1, exactInput - 1, exactInput, exactInput + 1, 5 << 20} {
		stdin, feed := r.pipe(drain.InputPipe)
		printed, stdout := r.pipe(drain.OutputPipe)
		cat := r.start([3]link.Stream{link.Attached, link.Attached}, stdin, stdout)
		check(errors.Join(stdin.Close(), stdout.Close()))
		data := noise(uint64(seed), size)
		go func() {
			scatter(feed, data, uint64(seed))
			check(feed.Close())
		}()
		go func() {
			must(io.Copy(struct{ io.Writer }{cat.Files[1]}, struct{ io.Reader }{cat.Files[0]}))
			cat.Close()
		}()
		if got := must(io.ReadAll(printed)); !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d others", size, len(got))
		}
		cat.exit()
	}
}

// The output stays open, as a background process would keep it, and nothing reads it.
func TestOutputIsThereWhenTheCommandHasEnded(t *testing.T) {
	r := newRig(t)
	for seed, size := range []int{1, 5000, 64 << 10, 100 << 10} {
		command, printed := r.printing()
		data := noise(uint64(seed), size)
		must(command.Files[0].Write(data))
		command.exit()
		if got := present(printed); !bytes.Equal(got, data) {
			t.Errorf("%d of %d bytes were there", len(got), size)
		}
	}
}

func TestStalledReaderHoldsUpOnlyItsOwnWriter(t *testing.T) {
	r := newRig(t)
	flood, stalled := r.printing()
	failed := make(chan error)
	go func() {
		_, err := flood.Files[0].Write(make([]byte, 8<<20))
		failed <- err
	}()
	for range 20 {
		command, printed := r.printing()
		must(command.Files[0].WriteString("hello"))
		command.exit()
		if got := string(present(printed)); got != "hello" {
			t.Fatalf("got %q", got)
		}
	}
	flood.exit()
	check(stalled.Close())
	if err := <-failed; !errors.Is(err, syscall.EPIPE) {
		t.Fatalf("the writer got %v, want EPIPE", err)
	}
}

func hasNoReader(file *os.File) (gone bool) {
	check(hostfile.WithDescriptor(file, func(fd int) error {
		gone = poll(fd, unix.POLLOUT, 0)&unix.POLLERR != 0
		return nil
	}))
	return gone
}

func TestIdleWriterLearnsThatItsReaderHasGone(t *testing.T) {
	r := newRig(t)
	stdin, feed := r.pipe(drain.InputPipe)
	printed, stdout := r.pipe(drain.OutputPipe)
	command := r.start([3]link.Stream{link.Attached, link.Attached}, stdin, stdout)
	check(errors.Join(stdin.Close(), stdout.Close()))
	if hasNoReader(feed) || hasNoReader(command.Files[1]) {
		t.Fatal("a pipe broke while it had a reader")
	}
	check(errors.Join(printed.Close(), command.Files[0].Close()))
	eventually(t, "both pipes have broken", func() bool { return hasNoReader(feed) && hasNoReader(command.Files[1]) })
	command.exit()
}

func TestInputThatWasNotReadStaysInItsPipe(t *testing.T) {
	r := newRig(t)
	stdin, feed := r.pipe(drain.InputPipe)
	data := noise(0, 60<<10)
	must(feed.Write(data))
	check(feed.Close())
	for i, size := range []int{0, 1, 0, 4095, 4097, 35000, 7} {
		command := r.start([3]link.Stream{link.Attached}, stdin)
		got := make([]byte, size)
		must(io.ReadFull(command.Files[0], got))
		if !bytes.Equal(got, data[:size]) {
			t.Fatalf("command %d did not begin where the last had stopped", i)
		}
		if data = data[size:]; i%2 == 0 {
			command.Close()
		}
		command.exit()
	}
	if flags := must(unix.FcntlInt(stdin.Fd(), unix.F_GETFL, 0)); flags&unix.O_NONBLOCK != 0 {
		t.Error("the pipe no longer blocks")
	}
	if rest := must(io.ReadAll(stdin)); !bytes.Equal(rest, data) {
		t.Fatalf("%d bytes are left, want %d", len(rest), len(data))
	}
}

func TestOneFileAttachedTwiceKeepsItsOrder(t *testing.T) {
	r := newRig(t)
	printed, write := r.pipe(drain.OutputPipe)
	again := must(duplicate(write))
	r.closing(again)
	command := r.start([3]link.Stream{1: link.Attached, 2: link.Attached}, write, again)
	data := noise(0, 2000)
	for i := range data {
		must(command.Files[i%2].Write(data[i : i+1]))
	}
	command.exit()
	if !bytes.Equal(present(printed), data) {
		t.Fatal("the order was lost")
	}
}

func TestOrderedErrorsDoNotOvertakeOutput(t *testing.T) {
	r := newRig(t)
	printed, stdout := r.pipe(drain.OutputPipe)
	reports, stderr := r.pipe(drain.OutputPipe)
	command := r.start([3]link.Stream{1: link.Attached, 2: link.Attached}, stdout, link.Ordered{Conn: stderr})
	for seed := range 100 {
		data := noise(uint64(seed), 1+seed*600)
		must(command.Files[0].Write(data))
		must(command.Files[1].WriteString("0"))
		must(reports.Read(make([]byte, 1)))
		if got := present(printed); !bytes.Equal(got, data) {
			t.Fatalf("%d of %d bytes were there", len(got), len(data))
		}
		check(printed.SetReadDeadline(time.Time{}))
	}
	command.exit()
}

func TestDiscardedOutputStaysInTheGuest(t *testing.T) {
	r := newRig(t)
	command, printed := r.printing()
	command.exit()
	check(errors.Join(r.client.Discard(printed), printed.Close()))
	eventually(t, "the channel has closed", func() bool { return channels(r.guest) == 0 })
	must(command.Files[0].Write(make([]byte, 4<<20)))
}

// A named pipe stands in for any file that cannot be given a mode of its own.
func TestFilesThatBlockAreCarriedAndStayBlocking(t *testing.T) {
	r := newRig(t)
	source, fifo := filepath.Join(t.TempDir(), "source"), filepath.Join(t.TempDir(), "fifo")
	data := noise(0, 1<<20)
	check(errors.Join(os.WriteFile(source, data, 0o600), unix.Mkfifo(fifo, 0o600)))
	stdin := must(os.Open(source))
	printed := must(os.OpenFile(fifo, os.O_RDONLY|unix.O_NONBLOCK, 0))
	fd := must(unix.Open(fifo, unix.O_WRONLY, 0))
	stdout := os.NewFile(uintptr(fd), fifo)
	r.closing(stdin, printed)
	cat := r.start([3]link.Stream{link.Attached, link.Attached}, stdin, stdout)
	if must(unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0))&unix.O_NONBLOCK != 0 {
		t.Error("the pipe no longer blocks")
	}
	check(stdout.Close())
	go func() {
		must(cat.Files[1].Write(must(io.ReadAll(cat.Files[0]))))
		cat.Close()
	}()
	if !bytes.Equal(must(io.ReadAll(printed)), data) {
		t.Error("the bytes have changed")
	}
	cat.exit()
}
