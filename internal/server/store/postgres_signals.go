package store

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Signals cross by NOTIFY, but not in the transactions that they tell of: PostgreSQL commits those that notify one at
// a time, each with its wait for the disk. A process gathers its signals into packets, and numbers them. It sends one
// now and then even with nothing to say, so that the others notice both a gap and its death.
//
// A notification is "SENDER NUMBER KIND BASE64". A packet is each signal's topic, workspace, ID and data, after their lengths.
const (
	kindPart  = "part" // the packet goes on in the next one
	kindWhole = "whole"
	kindLast  = "last" // and its sender has closed

	// mostInNotice keeps a notification within PostgreSQL's 8000 bytes.
	mostInNotice = 5800
	// mostUnsent bounds what gathers while PostgreSQL is slow.
	mostUnsent = 32 << 20
)

type signals struct {
	p               *postgres
	config          *pgx.ConnConfig
	channel, sender string
	stop            context.CancelFunc
	sent, heard     chan struct{}
	wake, closing   chan struct{}

	mu     sync.Mutex
	unsent []byte
	lost   bool
}

// startSignals returns once it listens.
func startSignals(ctx context.Context, p *postgres, config *pgx.ConnConfig) (*signals, error) {
	s := &signals{
		p: p, config: config, channel: fmt.Sprintf("paddock_%x", uint64(p.key("signals", ""))), sender: rand.Text(),
		sent: make(chan struct{}), heard: make(chan struct{}), wake: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	listener, err := s.listen(ctx)
	if err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.stir()
	go s.keepSending(ctx)
	go s.keepListening(ctx, listener)
	return s, nil
}

func (s *signals) send(topic string, signal Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsent) > mostUnsent {
		s.unsent, s.lost = nil, true
	}
	for _, field := range [][]byte{[]byte(topic), []byte(signal.Workspace), []byte(signal.ID), signal.Data} {
		s.unsent = append(binary.AppendUvarint(s.unsent, uint64(len(field))), field...)
	}
	s.stir()
}

// lose tells every replica, this one too, that signals may be missing.
func (s *signals) lose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lost = true
	s.stir()
}

func (s *signals) stir() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// endStalled ends the writes that have waited for their replica too long. PostgreSQL's own timeout misses
// one that has stalled halfway through a statement or its answer.
const endStalled = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND application_name = current_setting('application_name')
	AND state = 'active' AND wait_event_type = 'Client' AND state_change < clock_timestamp() - $1 * interval '1 millisecond'
	AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1)`

func (s *signals) keepSending(ctx context.Context) {
	defer close(s.sent)
	pool := newPool(with(s.config, "synchronous_commit", "off"), s.p.limit, 1)
	defer pool.Close()
	beat := time.NewTicker(s.p.patience / 3)
	defer beat.Stop()
	for number, kind := 0, kindWhole; kind != kindLast; {
		select {
		case <-s.wake:
		case <-beat.C:
			_, _ = pool.ExecContext(ctx, endStalled, s.p.patience.Milliseconds()) // the next beat tries again
		case <-s.closing:
			kind = kindLast
		}
		s.mu.Lock()
		packet, lost := s.unsent, s.lost
		s.unsent, s.lost = nil, false
		s.mu.Unlock()
		if lost {
			number++
		}
		tx, err := pool.BeginTx(ctx, nil)
		parts := slices.Collect(slices.Chunk(packet, mostInNotice))
		if len(parts) == 0 {
			parts = [][]byte{nil}
		}
		for i, part := range parts {
			number++
			this := kindPart
			if i == len(parts)-1 {
				this = kind
			}
			if err == nil {
				// If it fails, so does the commit.
				_, _ = tx.ExecContext(ctx, "SELECT pg_notify($1, $2)", s.channel, fmt.Sprintf("%s %d %s %s", s.sender, number, this, base64.StdEncoding.EncodeToString(part)))
			}
		}
		// What has not arrived leaves a gap, which the next packet shows.
		if (err != nil || tx.Commit() != nil) && kind != kindLast {
			select {
			case <-time.After(100 * time.Millisecond):
				s.stir()
			case <-s.closing:
			}
		}
	}
}

// close sends what is left, unless that takes long.
func (s *signals) close() {
	close(s.closing)
	defer time.AfterFunc(s.p.patience, s.stop).Stop()
	<-s.sent
	s.stop()
	<-s.heard
}
