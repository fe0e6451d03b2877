package store

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// sender is what is known of a process that sends signals.
type sender struct {
	number int
	heard  time.Time
	packet []byte
}

func (s *signals) listen(ctx context.Context) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.p.limit)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, with(s.config, "idle_session_timeout", "0"))
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+s.channel); err != nil {
		hangUp(conn.PgConn())
		return nil, err
	}
	return conn, nil
}

func (s *signals) keepListening(ctx context.Context, conn *pgx.Conn) {
	defer close(s.heard)
	for {
		s.receive(ctx, conn)
		hangUp(conn.PgConn())
		for conn = nil; conn == nil; conn, _ = s.listen(ctx) { // it is tried until it works
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
		s.p.db.listeners.missed()
	}
}

// receive returns when the connection fails, or when not even this process's own packets come through it.
func (s *signals) receive(ctx context.Context, conn *pgx.Conn) {
	senders := map[string]*sender{}
	for {
		waiting, cancel := context.WithTimeout(ctx, 2*s.p.patience)
		notice, err := conn.WaitForNotification(waiting)
		cancel()
		if err != nil {
			return
		}
		s.take(senders, notice.Payload)
		for name, from := range senders {
			// It may have died between a commit and its signals.
			if time.Since(from.heard) > s.p.patience {
				delete(senders, name)
				s.p.db.listeners.missed()
			}
		}
	}
}

func (s *signals) take(senders map[string]*sender, notice string) {
	fields := strings.SplitN(notice, " ", 4)
	if len(fields) != 4 {
		return
	}
	name, kind := fields[0], fields[2]
	number, _ := strconv.Atoi(fields[1]) // anything else is a gap
	from := senders[name]
	if from == nil {
		from = new(sender)
		senders[name] = from
		s.stir() // it is to know of this process too, in case this one dies soon
	}
	// Of a sender that is new to this process, what came before may have been lost on the way.
	gap := number != from.number+1
	from.number, from.heard = number, time.Now()
	if gap {
		from.packet = nil // PostgreSQL delivers all of a packet's parts or none, so this is the first
		s.p.db.listeners.missed()
	}
	if kind == kindLast {
		delete(senders, name)
	}
	if name == s.sender {
		return
	}
	from.packet, _ = base64.StdEncoding.AppendDecode(from.packet, []byte(fields[3])) // unpack stops at what is damaged
	if kind != kindPart {
		unpack(from.packet, s.p.db.listeners.deliver)
		from.packet = nil
	}
}

func unpack(packet []byte, deliver func(topic string, signal Signal)) {
	for len(packet) > 0 {
		var fields [4][]byte
		for i := range fields {
			size, n := binary.Uvarint(packet)
			if n <= 0 || size > uint64(len(packet)-n) {
				return
			}
			if packet = packet[n:]; size > 0 {
				fields[i], packet = packet[:size:size], packet[size:]
			}
		}
		deliver(string(fields[0]), Signal{Workspace: string(fields[1]), ID: string(fields[2]), Data: fields[3]})
	}
}
