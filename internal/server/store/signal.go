package store

import "sync"

// Signal is a hint to every replica that something has happened. The store is the truth: a signal may be lost, and
// OnResync then says so. One replica's signals arrive in order, but those of two may overtake each other.
type Signal struct {
	Workspace, ID string
	// Data is shared by all who get it, and must not be changed.
	Data []byte
	// Local is set if this process has sent it.
	Local bool
}

type listeners struct {
	mu     sync.RWMutex
	topics map[string][]func(Signal)
	resync []func()
}

// Signal sends one, with the transaction's workspace, once the write is committed. This process gets it as an
// AfterCommit function. Other replicas get it soon after Write has returned, or before.
func (t *Tx) Signal(topic, id string, data []byte) {
	t.AfterCommit(func() { t.db.Tell(topic, t.Workspace, id, data) })
}

// Tell sends a signal without a transaction. It waits only for this process's own listeners. data may have any
// size, but crosses the database, so it holds no secret.
func (db *DB) Tell(topic, workspace, id string, data []byte) {
	signal := Signal{Workspace: workspace, ID: id, Data: data, Local: true}
	if db.Shared() {
		db.postgres.signals.send(topic, signal)
	}
	db.listeners.deliver(topic, signal)
}

// OnSignal has f called with every signal on a topic from now on, this process's own too. f may be called from
// several goroutines at once. Like an AfterCommit function, it must be quick and must not write.
func (db *DB) OnSignal(topic string, f func(Signal)) {
	l := &db.listeners
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.topics == nil {
		l.topics = map[string][]func(Signal){}
	}
	l.topics[topic] = append(l.topics[topic], f)
}

// OnResync has f called when signals may have been missed, once they arrive again: after a lost connection, a gap
// in a replica's signals, or a replica's falling silent. It has OnSignal's rules. With SQLite it is never called.
func (db *DB) OnResync(f func()) {
	l := &db.listeners
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resync = append(l.resync, f)
}

func (l *listeners) deliver(topic string, signal Signal) {
	l.mu.RLock()
	all := l.topics[topic]
	l.mu.RUnlock()
	for _, f := range all {
		f(signal)
	}
}

func (l *listeners) missed() {
	l.mu.RLock()
	all := l.resync
	l.mu.RUnlock()
	for _, f := range all {
		f()
	}
}
