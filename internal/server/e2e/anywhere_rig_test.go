package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/paddock/paddock/internal/server/servertest"
)

// twins are two replicas whose leases no load can end. A session that is given its turn through home is held there.
type twins struct {
	home, away *stage
	db         *pgxpool.Pool
}

// newTwins's config goes on in the table [sessions]. files has the ceiling, if there is one.
func newTwins(t *testing.T, config string, files map[string]string) twins {
	t.Helper()
	needSandboxes(t)
	if files != nil {
		config += underCeiling
	}
	model := scriptedModel(t)
	options := shared(t, servertest.Options{
		Config: "[cluster]\nlease = '3m'\n[sessions]\n" + config + stageConfig, Files: files,
		Env: []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL},
	})
	db, err := pgxpool.New(context.Background(), options.Installation.Database)
	must(t, err)
	t.Cleanup(db.Close)
	home := &stage{rig: serve(t, options), model: model}
	home.environment = home.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	return twins{home, &stage{rig: home.replica(), model: model, environment: home.environment}, db}
}

// in returns the twins for a subtest.
func (w twins) in(t *testing.T) twins { return twins{w.home.in(t), w.away.in(t), w.db} }

// afar returns a dialogue with the same session through the replica that does not hold it. It has no stream yet.
func (w twins) afar(d *dialogue) *dialogue { return &dialogue{stage: w.away.in(d.t), id: d.id} }

func (w twins) count(query string, args ...any) (n int) {
	w.home.t.Helper()
	must(w.home.t, w.db.QueryRow(w.home.t.Context(), "SELECT COUNT(*) FROM "+query, args...).Scan(&n))
	return n
}

// freeze stops a replica until the result is called. It does so outside a write, which would hold up the other for a minute.
func (w twins) freeze(s *stage) (thaw func()) {
	m := &member{stage: s}
	stop := m.freezer()
	soon(s.t, "it is frozen outside a transaction", func() bool {
		stop()
		inside := w.count("pg_stat_activity WHERE datname = current_database() AND application_name = 'paddockd' AND state <> 'idle'") > 0
		if inside {
			m.thaw()
		}
		return !inside
	})
	return m.thaw
}

// killHome spares the test the wait for its lease to run out.
func (w twins) killHome() {
	w.home.t.Helper()
	w.home.Kill()
	_, err := w.db.Exec(w.home.t.Context(), "UPDATE replicas SET expires_at = 0 WHERE strpos($1, '\"joined the replicas\",\"replica\":\"' || id) > 0", w.home.Log())
	must(w.home.t, err)
}

// begin sends a request such as "POST /path body" to away, and returns once that waits for an errand.
func (w twins) begin(request string) <-chan servertest.Response {
	t := w.away.t
	t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	before, answered := w.count("errands WHERE NOT whole"), make(chan servertest.Response, 1)
	go func() {
		response, err := w.away.Do(t.Context(), w.away.Key, method, path, body)
		if err != nil {
			response.Body = err.Error()
		}
		answered <- response
	}()
	soon(t, request+" is put to the holder", func() bool { return len(answered) > 0 || w.count("errands WHERE NOT whole") > before })
	return answered
}

// wantWaiting fails if a request that begin has sent has been answered. One that did not wait would be over before these are.
func (w twins) wantWaiting(answered <-chan servertest.Response) {
	w.away.t.Helper()
	for range 5 {
		w.away.ok("POST", "/v1/environments", `{"name":"meanwhile"}`)
	}
	if len(answered) > 0 {
		w.away.t.Fatalf("it is answered while the holder is frozen: %+v", <-answered)
	}
}

// wantSame asks both replicas.
func (w twins) wantSame(path string, status int, text string) {
	t := w.home.t
	t.Helper()
	at := func(s *stage) (response servertest.Response) {
		response = s.do(s.Key, http.MethodGet, path, "")
		response.Body = strings.Replace(response.Body, response.Header.Get("Request-Id"), "", 1)
		response.Header.Del("Request-Id")
		response.Header.Del("Date")
		return response
	}
	home, away := at(w.home), at(w.away)
	if wantStatus(t, away, status, text); fmt.Sprint(home) != fmt.Sprint(away) {
		t.Errorf("%s: one replica answers %.1000v\nand the other %.1000v", path, fmt.Sprint(home), fmt.Sprint(away))
	}
}

func idIn(t *testing.T, response servertest.Response) string {
	t.Helper()
	var made struct{ ID string }
	wantStatus(t, response, 200, "")
	must(t, json.Unmarshal([]byte(response.Body), &made))
	return made.ID
}

// writeBeside makes an empty file in the directory of another.
func writeBeside(t *testing.T, other, name string) {
	t.Helper()
	if other == "" {
		t.Fatal("the session has no such file")
	}
	must(t, os.WriteFile(filepath.Join(filepath.Dir(other), name), nil, 0o644))
}
