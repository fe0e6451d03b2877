package store

// Threads holds the child threads of sessions. Each has the form of a session, and has
// its agent, events and messages under its own ID, where a session has them.
var Threads = Kind[Session]{"thread", func(t *Session) Index {
	return Index{ID: t.ID, Parent: t.Parent, Created: t.CreatedAt, Archived: t.ArchivedAt != nil}
}}

// ThreadsOf returns all of a session's child threads, the oldest first.
func (t *Tx) ThreadsOf(session string) ([]*Session, error) {
	threads, _, err := Threads.List(t, Query{Parent: session, Archived: true, OldestFirst: true})
	return threads, err
}

// DeleteThreads removes a session's child threads with all that they hold, and returns them.
func (t *Tx) DeleteThreads(session string) ([]*Session, error) {
	threads, err := t.ThreadsOf(session)
	for i := 0; err == nil && i < len(threads); i++ {
		err = t.DeleteSession(threads[i].ID)
	}
	if err != nil {
		return nil, err
	}
	return threads, Threads.DeleteAll(t, session)
}
