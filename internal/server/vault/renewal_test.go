package vault

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/store/storetest"
)

func TestReplicasTakeTurnsWithARefreshToken(t *testing.T) {
	t.Parallel()
	alone, _ := newKeeper(t)
	database, i := storetest.Postgres(t), newIssuer(t)
	var replicas [2]*Keeper
	for n := range replicas {
		replicas[n] = &Keeper{Keyring: alone.Keyring, Route: alone.Route, DB: storetest.Open(t, database)}
	}
	a, b := replicas[0], replicas[1]
	must(t, a.put(t, "v", "c", i.credential(`{"type":"none"}`)))
	renew := func(k *Keeper, round int) error {
		got, err := k.Tokens("ours", []string{"v"}).Token(t.Context(), i.url+"/mcp", fmt.Sprint("access-token-", round))
		if err == nil && got != fmt.Sprint("access-token-", round+1) {
			err = fmt.Errorf("got %q in round %d", got, round)
		}
		return err
	}
	for round := range 5 {
		var asking sync.WaitGroup
		for n := range 10 {
			asking.Go(func() {
				if err := renew(replicas[n%2], round); err != nil {
					t.Error(err)
				}
			})
		}
		asking.Wait()
	}

	// One that has died with its claim is waited for, and then passed over.
	_, _, _, err := a.claim(t.Context(), "ours", "c", "access-token-5")
	must(t, err)
	b.lapse = 300 * time.Millisecond
	began := time.Now()
	if must(t, renew(b, 5)); time.Since(began) < b.lapse {
		t.Error("another's claim was not waited for")
	}

	i.issued++ // so that the endpoint refuses what is stored
	if renew(a, 6) == nil {
		t.Error("a refusal has passed for a token")
	}
	must(t, b.DB.Read(t.Context(), "ours", func(tx *store.Tx) error {
		r, err := Find(tx, "v", "c")
		if err == nil && r.Renewal != "" {
			t.Error("a failed exchange has kept its claim")
		}
		return err
	}))
}
