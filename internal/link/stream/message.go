package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"syscall"

	"github.com/paddock/paddock/internal/link"
)

// maxFiles is a command's three standard streams.
const maxFiles = 3

// attachment is one file of a message.
type attachment struct {
	kind kind
	id   uint32
}

func encode(id uint32, m link.Message, files []attachment, marks []mark) []byte {
	data := append(make([]byte, headerSize, 256), byte(len(files)))
	for _, file := range files {
		data = binary.BigEndian.AppendUint32(append(data, byte(file.kind)), file.id)
	}
	data = append(data, byte(len(marks)))
	for _, mark := range marks {
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(data, mark.channel.id), mark.offset)
	}
	return seal(link.Encode(data, m), packetMessage, id)
}

func (c *conn) Send(id uint32, m link.Message, files ...syscall.Conn) error {
	if _, ok := m.(*link.Discard); ok && c.isHost {
		return c.discard(files)
	}
	if c.sendInOrder(id, m) {
		return nil
	}
	if len(files) == 0 {
		return c.out.write(encode(id, m, nil, nil))
	}
	channels, err := c.adopt(m, files)
	if err != nil {
		return err
	}
	attached, err := c.announce(id, m, channels)
	for i, ch := range channels {
		if err != nil {
			ch.close()
		} else if slices.Index(attached, attached[i]) == i {
			ch.start()
		}
	}
	return err
}

func (c *conn) announce(id uint32, m link.Message, channels []*channel) (attached []attachment, err error) {
	c.opening.Lock()
	defer c.opening.Unlock()
	for _, ch := range channels {
		if ch.id == 0 {
			c.mu.Lock()
			if c.lastOurs < math.MaxUint32-1 {
				c.lastOurs += 2
				ch.id = c.lastOurs
			}
			c.mu.Unlock()
			if ch.id == 0 {
				return nil, errors.New("the link has run out of channels\nstart the sandbox again")
			}
			if !c.add(ch) {
				return nil, net.ErrClosed
			}
		}
		attached = append(attached, attachment{ch.kind, ch.id})
	}
	c.note(id, m, channels)
	return attached, c.out.write(encode(id, m, attached, nil))
}

// adopt makes a channel for each file. Two outputs that are one file share theirs.
func (c *conn) adopt(m link.Message, files []syscall.Conn) (channels []*channel, err error) {
	exec, _ := m.(*link.Exec)
	if c.isHost && (exec == nil || len(files) > maxFiles) || !c.isHost && len(files) > 1 {
		return nil, fmt.Errorf("%T cannot take these files over a stream", m)
	}
	for i, file := range files {
		k := output
		if _, ok := file.(link.Ordered); ok {
			k = orderedOutput
		}
		if !c.isHost {
			k = connection
		} else if i == 0 && exec.Streams[0] == link.Attached {
			k = input
		}
		port, err := borrow(file, k)
		if err != nil {
			for _, ch := range channels {
				ch.close()
			}
			return nil, fmt.Errorf("attach a file: %w", err)
		}
		if k == connection && port.info.Mode()&os.ModeCharDevice != 0 {
			k = pty
		}
		if i > 0 && channels[i-1].kind == output && sameFile(channels[i-1].port.info, port.info) {
			port.close()
			channels = append(channels, channels[i-1])
			continue
		}
		channels = append(channels, c.newChannel(0, k, port, channels))
	}
	return channels, nil
}

func (c *conn) receive(id uint32, data []byte) error {
	body := fields{data: data}
	attached := make([]attachment, body.byte())
	for i := range attached {
		attached[i] = attachment{kind(body.byte()), body.uint32()}
	}
	marks, err := c.readMarks(&body)
	if err != nil {
		return err
	}
	if body.short || len(attached) > maxFiles || c.isHost && len(attached) > 1 {
		return errMalformed
	}
	frame := link.Frame{ID: id}
	if frame.Message, err = link.Decode(body.data); err != nil {
		return err
	}
	channels, err := c.accept(&frame, attached)
	if err == nil {
		c.note(id, frame.Message, channels)
		err = c.deliverInOrder(frame, marks)
	}
	if err != nil {
		frame.Close()
	}
	return err
}

// accept gives a frame its files. When descriptors or channels run out it gets none,
// as over a socket.
func (c *conn) accept(frame *link.Frame, attached []attachment) (channels []*channel, err error) {
	refused := false
	for i, a := range attached {
		if i > 0 && a == attached[i-1] {
			if !refused {
				again, err := duplicate(frame.Files[i-1])
				frame.Files, refused = append(frame.Files, again), err != nil
			}
			continue
		}
		c.mu.Lock()
		fresh := a.id > c.lastTheirs && !c.isOurs(a.id)
		if fresh {
			c.lastTheirs = a.id
		}
		c.mu.Unlock()
		if !fresh || a.kind > pty || c.isHost != (a.kind >= connection) {
			return nil, errMalformed
		}
		if ch, file := c.acceptOne(a, channels); ch != nil {
			channels, frame.Files = append(channels, ch), append(frame.Files, file)
		} else {
			refused = true
			c.out.post(packetReset, a.id)
		}
	}
	if refused {
		frame.Close()
		frame.Files = nil
	} else if len(channels) == 1 && channels[0].kind == connection {
		frame.Resets = channels[0]
	}
	return channels, nil
}

func (c *conn) acceptOne(a attachment, before []*channel) (*channel, *os.File) {
	port, theirs, err := makePair(a.kind)
	if err != nil {
		return nil, nil
	}
	ch := c.newChannel(a.id, a.kind, port, before)
	if !c.add(ch) {
		ch.close()
		_ = theirs.Close()
		return nil, nil
	}
	ch.start()
	return ch, theirs
}

func (c *conn) deliver(frame link.Frame) {
	select {
	case c.frames <- frame:
	case <-c.closed:
		frame.Close()
	}
}

// discard has the guest drop what would come out of each file.
func (c *conn) discard(files []syscall.Conn) error {
	for _, file := range files {
		port, err := borrow(file, input)
		if err != nil {
			return err
		}
		found := c.matching(func(ch *channel) bool {
			return ch.kind != input && ch.kind != connection && sameFile(ch.port.info, port.info)
		})
		for _, ch := range found {
			c.out.post(packetDiscard, ch.id)
			ch.close()
		}
		// It ends at once, unless the system cannot tell whose file this is.
		go port.discard()
	}
	return nil
}
