package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/wire"
)

func TestAMoveTakesEveryTableOrNone(t *testing.T) {
	target, source := openWith(t, calm(t)), openForTest(t, t.TempDir()+"/db")
	run := func(db *DB, statements string) {
		t.Helper()
		steps(t, db, func(tx *Tx) error { return tx.put(statements) })
	}
	steps(t, source, putNote("kept"), putNote("deleted"), func(tx *Tx) error {
		err := errors.Join(tx.PutSession(sessionAt("s", "x", wire.Idle, 1)), fillSession(tx, "s"), tx.Spend(time.Unix(0, 0), 1<<40), tx.AddKey(&wire.APIKey{ID: "k"}, "hash"), notes.Put(tx, &note{ID: "last"}))
		for _, text := range oddTexts {
			err = errors.Join(err, tx.SaveReply(text, Reply{text, []byte(text)}))
		}
		return err
	})
	var last int64
	steps(t, source, func(tx *Tx) error {
		last = got(notes.Position(tx, "last"))
		return errors.Join(notes.Delete(tx, "deleted"), notes.Delete(tx, "last"))
	})
	refused := func(want string) {
		t.Helper()
		if _, err := source.MoveTo(t.Context(), target); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
		check(t, target.CheckEmpty(t.Context()))
	}

	// No list names this one.
	const later = "CREATE TABLE later (n INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB, share REAL);"
	run(source, later+"INSERT INTO later VALUES (7, x'00ff', 0.5), (8, NULL, 'a word');")
	refused(`"later" is not one of paddockd's`)
	run(target, inPostgres(later))
	refused("a word")
	run(source, "UPDATE later SET share = NULL WHERE n = 8")
	run(target, `CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.cost = 0; RETURN NEW; END';
		CREATE TRIGGER spoil BEFORE INSERT ON spending FOR EACH ROW EXECUTE FUNCTION spoil();`)
	refused("spending: the 1 rows that PostgreSQL has differ")
	run(target, "DROP TRIGGER spoil ON spending")

	same(t, "27", got(source.MoveTo(t.Context(), target)))
	if _, err := source.MoveTo(t.Context(), target); !errors.Is(err, ErrNotEmpty) || !errors.Is(target.CheckEmpty(t.Context()), ErrNotEmpty) {
		t.Errorf("got %v", err)
	}
	steps(t, target, putNote("new"), func(tx *Tx) error {
		var data []byte
		err := tx.row("SELECT data FROM later WHERE share = 0.5").Scan(&data)
		same(t, "[0 255] idle 1099511627776 true", data, got(tx.Session("s")).Status, got(tx.SpentSince(time.Unix(0, 0))), got(notes.Position(tx, "new")) > last)
		for _, text := range oddTexts {
			same(t, text, string(got(tx.Reply(text)).Body))
		}
		return errors.Join(err, tx.AddKey(&wire.APIKey{ID: "second"}, "other"))
	})
	same(t, "[new kept]", listNotes(t, target, "w", Query{}))
}
