package link

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
)

// connected returns a client, and the raw socket of its guest.
func connected(t testing.TB, connect func(Connect, Duplex)) (*Client, *os.File) {
	t.Helper()
	conn, socket, err := Pair(FromGuest)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), socket.Close() })
	return NewClient(conn, connect), socket
}

func asGuest(t *testing.T, socket *os.File) Conn {
	t.Helper()
	conn, err := Open(socket, FromHost)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestCommandsAnswerInAnyOrder(t *testing.T) {
	client, socket := connected(t, nil)
	guest := asGuest(t, socket)
	const count = 50
	go func() {
		var frames []Frame
		for range count {
			frame, _ := guest.Receive()
			frames = append([]Frame{frame}, frames...)
			_ = guest.Send(frame.ID, &Started{})
		}
		for _, frame := range frames {
			exec, _ := frame.Message.(*Exec)
			_ = guest.Send(frame.ID, &Exited{Status: uint8(len(exec.Args))})
		}
	}()
	var all sync.WaitGroup
	for i := range count {
		all.Go(func() {
			command := client.Command()
			// Large enough that a send takes several writes.
			if err := command.Start(&Exec{Args: make([]string, i), Dir: strings.Repeat("x", 1<<19)}); err != nil {
				t.Error(err)
			} else if exited, err := command.Wait(); err != nil || int(exited.Status) != i {
				t.Errorf("command %d ended with %v, %v", i, exited, err)
			}
		})
	}
	all.Wait()
}

func TestOnlyStreamSocketsAreHandedOn(t *testing.T) {
	hosts := make(chan string, 3)
	client, socket := connected(t, func(m Connect, conn Duplex) {
		hosts <- m.Host
		_ = conn.Close()
	})
	guest := asGuest(t, socket)
	file, err := os.Open(os.DevNull)
	other, stream, pairErr := Pair(FromGuest)
	if err = errors.Join(err, pairErr); err != nil {
		t.Fatal(err)
	}
	err = errors.Join(
		guest.Send(0, &Connect{Host: "nothing"}),
		guest.Send(0, &Connect{Host: "file"}, file),
		guest.Send(0, &Connect{Host: "socket"}, stream),
		guest.Close(), file.Close(), stream.Close(), other.Close())
	if err != nil {
		t.Fatal(err)
	}
	<-client.Done()
	if len(hosts) != 1 || <-hosts != "socket" {
		t.Fatal("want the socket alone to be handed on")
	}
}

func TestBrokenProtocolEndsTheLink(t *testing.T) {
	for want, data := range map[string]string{
		"link version 9":     "\x00\x09\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x04",
		"over the limit":     "\x00\x01\x00\x00\x00\x00\x00\x01\x7f\x00\x00\x00",
		"malformed":          "\x00\x01\x00\x01\x00\x00\x00\x01\x00\x00\x00\x01\x04",
		"answers no request": "\x00\x01\x00\x00\x00\x00\x00\x09\x00\x00\x00\x01\x04",
		"in place of":        "\x00\x01\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x07",
		"<nil>":              "\x00\x01\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x04",
	} {
		client, socket := connected(t, nil)
		go func() {
			_, _ = io.ReadFull(socket, make([]byte, headerSize))
			_, _ = socket.WriteString(data)
		}()
		err := client.Pause(true)
		if err == nil && want != "<nil>" || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGuestThatGoesEndsEveryWait(t *testing.T) {
	client, socket := connected(t, nil)
	go func() {
		_, _ = io.ReadFull(socket, make([]byte, headerSize))
		_ = socket.Close()
	}()
	for range 2 {
		if _, err := client.Dial(80); !errors.Is(err, ErrClosed) {
			t.Fatalf("got %v, want ErrClosed", err)
		}
	}
}

// Whatever a guest writes, the client ends, and does not take it for a connection.
func FuzzClient(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01\x08"))
	f.Add([]byte("\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x05\x0d\x00\x01a\x50"))
	f.Fuzz(func(t *testing.T, data []byte) {
		client, socket := connected(t, func(m Connect, _ Duplex) { t.Errorf("%+v came with no socket", m) })
		command := client.Command()
		_, _ = socket.Write(data)
		_ = socket.Close()
		if exited, err := command.Wait(); (exited == nil) == (err == nil) {
			t.Errorf("got both or neither of %v and %v", exited, err)
		}
		<-client.Done()
	})
}
