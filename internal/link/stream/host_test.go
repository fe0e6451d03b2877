package stream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/link"
)

// script is a guest that says its piece once the host has spoken.
type script struct {
	io.Reader
	begin chan struct{}
}

func (s script) Read(p []byte) (int, error) {
	<-s.begin
	return s.Reader.Read(p)
}

func (script) Write(p []byte) (int, error) { return len(p), nil }
func (script) Close() error                { return nil }

// hear gives a host that has started command 1, with channels 3 and 5, what a guest
// has said. It returns how many files came, and why the link ended.
func hear(t testing.TB, said []byte, mostChannels int) (files int, err error) {
	t.Helper()
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	defer write.Close()
	guest := script{bytes.NewReader(said), make(chan struct{})}
	host := open(guest, true)
	host.mostAccepted = mostChannels
	defer host.Close()
	if err := host.Send(1, &link.Exec{Streams: [3]link.Stream{link.Attached, link.Attached}}, read, write); err != nil {
		t.Fatal(err)
	}
	close(guest.begin)
	for {
		frame, err := host.Receive()
		if err != nil {
			return files, err
		}
		files += len(frame.Files)
		t.Cleanup(frame.Close)
	}
}

func opening(k kind, id uint32) []byte { return encode(0, &link.Connect{}, []attachment{{k, id}}, nil) }

func exited(command, id uint32) []byte {
	return encode(command, &link.Exited{}, nil, []mark{{&channel{id: id}, 2}})
}

type saying struct {
	said []byte
	want string
}

func sayings() []saying {
	return []saying{
		{slices.Concat(opening(connection, 4), pack(packetData, 4, []byte("hi")), pack(packetEnd, 4, nil)), "EOF"},
		{slices.Concat(opening(pty, 4), pack(packetRoom, 4, nil), pack(packetReset, 4, nil), pack(packetStop, 4, nil)), "EOF"},
		{slices.Concat(exited(1, 5), pack(packetData, 5, []byte("hi"))), "EOF"},
		{opening(connection, 4)[:15], "EOF"},
		{[]byte("Error: \x1b[1mno\n"), `something else wrote to the link: "Error: \x1b[1mno\n"`},
		{[]byte("\xf5\x09\x00\x00\x00\x00\x00\x00\x00\x00\x00"), "version 9"},
		{[]byte("\xf5\x01\x00\x00\x00\x00\x00\x00\x01\x00\x01"), "over the limit"},
		{[]byte("\xf5\x01\x01\x00\x00\x00\x05\xff\xff\xff\xff"), "over the limit"},
		{pack(packetData, 5, make([]byte, firstWindow+1)), "more than its window"},
		{pack(packetCredit, 3, binary.BigEndian.AppendUint32(nil, maxWindow)), "more credit"},
		{pack(packetData, 4, nil), "never opened"},
		{pack(packetData, 7, nil), "never opened"},
		{exited(2, 5), "not its own"},
		{slices.Concat(opening(connection, 4), exited(1, 4)), "not its own"},
		{pack(packetCredit, 3, nil), "malformed"},
		{pack(packetDiscard, 3, nil), "malformed"},
		{pack(packetAfter, 5, make([]byte, 8)), "malformed"},
		{pack(99, 5, nil), "malformed"},
		{opening(input, 4), "malformed"},
		{opening(connection, 7), "malformed"},
		{slices.Concat(opening(connection, 4), opening(connection, 4)), "malformed"},
	}
}

func TestWhatEndsTheLink(t *testing.T) {
	for _, s := range sayings() {
		if _, err := hear(t, s.said, 8); !strings.Contains(err.Error(), s.want) {
			t.Errorf("%.40q: got %v, want %s", s.said, err, s.want)
		}
	}
}

func TestChannelsOverTheLimitAreRefused(t *testing.T) {
	var said []byte
	for i := range uint32(20) {
		said = slices.Concat(said, opening(connection, 4+2*i), pack(packetData, 4+2*i, []byte("hi")))
	}
	if files, err := hear(t, said, 8); files != 8 || !errors.Is(err, io.EOF) {
		t.Fatalf("got %d files and %v", files, err)
	}
}

// Whatever a guest says, the host comes to the end of it.
func FuzzHost(f *testing.F) {
	for _, s := range sayings() {
		if len(s.said) < 100 {
			f.Add(s.said)
		}
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		if files, _ := hear(t, said, 8); files > len(said)/headerSize {
			t.Errorf("%d files came of %d bytes", files, len(said))
		}
	})
}
