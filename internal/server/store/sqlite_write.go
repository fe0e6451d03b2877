package store

import (
	"context"
	"database/sql"
)

// mostInBatch bounds how many writes share one commit.
const mostInBatch = 256

// writeInTurn hands a write to commitWrites, and waits for its end.
func (db *DB) writeInTurn(ctx context.Context, w *write) error {
	select {
	case db.writes <- w:
	case <-ctx.Done():
		return ctx.Err()
	case <-db.closing:
		return ErrClosed
	}
	<-w.done
	return w.err
}

// commitWrites gives the writes that are waiting one commit, and so one wait for the disk.
func (db *DB) commitWrites() {
	for {
		select {
		case first := <-db.writes:
			db.finish(db.commit(first))
		case <-db.closing:
			return
		}
	}
}

func (db *DB) commit(w *write) (batch []*write, err error) {
	batch = []*write{w}
	tx, err := db.writer.Begin()
	if err != nil {
		return batch, err
	}
	defer tx.Rollback() //nolint:errcheck // the cause is what is returned
	for {
		if err := w.run(tx); err != nil {
			return batch, err
		}
		if len(batch) == mostInBatch {
			return batch, tx.Commit()
		}
		select {
		case w = <-db.writes:
			batch = append(batch, w)
		default:
			return batch, tx.Commit()
		}
	}
}

// run returns an error only if the whole batch is lost.
func (w *write) run(tx *sql.Tx) error {
	if _, err := tx.Exec("SAVEPOINT one"); err != nil {
		return err
	}
	if w.call(tx); w.err != nil {
		if _, err := tx.Exec("ROLLBACK TO SAVEPOINT one"); err != nil {
			return err
		}
	}
	_, err := tx.Exec("RELEASE SAVEPOINT one")
	return err
}
