package keys

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestARevocationIsNoticedWithinHalfASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, err := store.OpenSQLite(t.TempDir() + "/db")
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		write := func(f func(*store.Tx) error) {
			if err := db.Write(t.Context(), "ours", f); err != nil {
				t.Fatal(err)
			}
		}
		var made [2]*wire.NewAPIKey
		for i := range made {
			write(func(tx *store.Tx) (err error) {
				made[i], err = Create(tx, wire.APIKeyParams{Role: wire.RoleMember})
				return err
			})
		}
		checker := NewChecker(db)
		_, endEarly := checker.WhileValid(t.Context(), made[0].ID)
		revoked, endRevoked := checker.WhileValid(t.Context(), made[0].ID)
		kept, endKept := checker.WhileValid(t.Context(), made[1].ID)
		endEarly()
		endEarly()
		if time.Sleep(3 * time.Second); revoked.Err() != nil {
			t.Error("one stream's end has ended another")
		}
		write(func(tx *store.Tx) error {
			_, err := tx.RevokeKey(made[0].ID)
			return err
		})
		if time.Sleep(time.Second / 2); revoked.Err() == nil || kept.Err() != nil {
			t.Errorf("got %v for the revoked key, and %v for the other", revoked.Err(), kept.Err())
		}
		endRevoked()
		endKept()
		if len(checker.watches) != 0 {
			t.Errorf("%d keys are still watched", len(checker.watches))
		}
	})
}
