package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/cgi"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const underCeiling = "\n[defaults]\npolicy = 'ceiling.toml'\n"

// serveRepository returns the URL of a small one called shop, and the files of a ceiling that reaches it.
func serveRepository(t *testing.T) (address string, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	setUp := exec.Command("sh", "-ec", `git init -q -b main acme/shop; cd acme/shop; mkdir src
		printf '# Shop\n' >README.md; printf 'dist/\n' >.gitignore; printf 'export const legacy = true;\n' >src/legacy.ts
		printf '%s\n' 'import type { Item } from "./item";' '' 'export function total(items: Item[]): number {' '	let sum = 0;' \
			'	for (const item of items) {' '		sum += item.price;' '	}' '	return sum;' '}' >src/cart.ts
		git add .; git -c user.name=a -c user.email=a@b commit -qm start`)
	setUp.Dir, setUp.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	must(t, setUp.Run())
	git := &cgi.Handler{Path: "/usr/bin/env", Args: []string{"git", "http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	port, files := pinnedSite(t, git.ServeHTTP)
	return "https://a.test" + port + "/acme/shop", files
}

// look asks one of Paddock's own routes about the session.
func (d *dialogue) look(rest string) servertest.Response {
	d.t.Helper()
	return d.do(d.Key, "GET", "/v1/paddock/sessions/"+d.id+"/"+rest, "")
}

func lookAt[T any](d *dialogue, rest string) (got T) {
	d.t.Helper()
	response := d.look(rest)
	wantStatus(d.t, response, 200, "")
	must(d.t, json.Unmarshal([]byte(response.Body), &got))
	return got
}

func (d *dialogue) wantChanges(want string) {
	d.t.Helper()
	changes := lookAt[wire.WorkspaceChanges](d, "workspace/changes")
	var got []string
	for _, c := range changes.Data {
		got = append(got, c.Status+" "+c.Path)
	}
	if strings.Join(got, ", ") != want || len(changes.Gaps) > 0 {
		d.t.Errorf("got  %s, with the gaps %v\nwant %s", strings.Join(got, ", "), changes.Gaps, want)
	}
}

func (d *dialogue) awaitParking() {
	d.t.Helper()
	soon(d.t, "the sandbox is parked", func() bool { return lookAt[wire.SessionWorkspace](d, "workspace").State == "parked" })
}

func (s *stage) talkWithResources(resources string) *dialogue {
	s.t.Helper()
	body := fmt.Sprintf(`{"agent":%q,"environment_id":%q,"resources":[%s]}`, s.agent(withBuiltins), s.environment, resources)
	d := &dialogue{stage: s, id: s.ok("POST", "/v1/sessions", body)["id"].(string)}
	d.listen()
	return d
}

func TestLookingAtASession(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s := newStage(t, `sandbox_idle = "1ms"`)
	must(t, s.Stop())
	var repository string
	repository, s.Files = serveRepository(t)
	s.Config += underCeiling
	s.start()
	s.scenes(map[string]func(*testing.T, *stage){
		"reads nothing outside it and changes nothing": func(t *testing.T, s *stage) {
			outside := filepath.Join(t.TempDir(), "outside")
			must(t, os.WriteFile(outside, []byte("of-the-host"), 0o644))
			upload := s.newWorldOf(s.Key, world{"{workspace}": "upload"}, [2]string{"{id}", "POST /v1/files " + uploadBody})["{id}"]
			d := s.talkWithResources(`{"type":"file","file_id":"` + upload + `","mount_path":"/workspace/given/notes.txt"}`)
			wantStatus(t, d.look("workspace"), 200, `"unstarted"`)
			wantStatus(t, d.look("workspace/entries"), 200, `"data":[]`)
			d.wantChanges("")
			d.play(scripted.Bash(fmt.Sprintf(`echo '<b>mine' >$'odd\n\xff"name.html'; ln -s %s link; ln -s %s dir; mkfifo pipe; truncate -s 1G huge; echo x >~/private`, outside, filepath.Dir(outside))))
			d.idle("end_turn")
			d.awaitParking()
			before := d.session().UpdatedAt

			const odd = `/workspace/odd\x0a\xff"name.html`
			d.wantChanges("added /workspace/dir, added /workspace/huge, added /workspace/link, added " + odd + ", added /workspace/pipe")
			first := lookAt[wire.WorkspaceListing](d, "workspace/entries?limit=4")
			rest := lookAt[wire.WorkspaceListing](d, "workspace/entries?page="+*first.NextPage)
			if first.Data[0].Path != "/workspace/given" || first.Data[3].Target != outside || len(rest.Data) != 2 || rest.Data[0].Path != odd {
				t.Errorf("got %+v and %+v", first, rest)
			}
			saved := d.look("workspace/content?path=" + url.QueryEscape(odd))
			if saved.Body != "<b>mine\n" || !strings.HasPrefix(saved.Header.Get("Content-Disposition"), "attachment") || saved.Header.Get("Content-Type") != "application/octet-stream" {
				t.Errorf("got %+v", saved)
			}
			wantStatus(t, d.look("workspace/text?path=/workspace/given/notes.txt"), 200, "of-upload")
			for at, status := range map[string]int{
				"/workspace/link": 400, "/workspace/dir/outside": 404, "/workspace/pipe": 400, "/workspace/huge": 413,
				"/workspace/../home/private": 400, "/home/agent/private": 400, outside: 400,
			} {
				wantStatus(t, d.look("workspace/content?path="+at), status, "path")
				for _, route := range []string{"text", "diff", "entries"} {
					if got := d.look("workspace/" + route + "?path=" + at); got.Status >= 500 || strings.Contains(got.Body, "of-the-host") || strings.Contains(got.Body, d.Data) {
						t.Errorf("%s of %s: got %d %s", route, at, got.Status, got.Body)
					}
				}
			}
			if wantStatus(t, d.look("workspace"), 200, `"parked"`); !d.session().UpdatedAt.Equal(before) {
				t.Error("looking has changed the session")
			}

			d.ok("POST", "/v1/sessions/"+d.id+"/archive", "")
			wantStatus(t, d.look("workspace/diff?path="+url.QueryEscape(odd)), 200, "mine")
			d.ok("DELETE", "/v1/sessions/"+d.id, "")
			wantStatus(t, d.look("workspace/entries"), 404, d.id)
		},
		"compares a repository without its git": func(t *testing.T, s *stage) {
			ran := filepath.Join(t.TempDir(), "ran")
			d := s.talkWithResources(fmt.Sprintf(`{"type":"github_repository","url":%q},{"type":"github_repository","url":%[1]q,"mount_path":"/src/other"}`, repository))
			d.play(scripted.Bash("true"))
			d.idle("end_turn")
			d.wantChanges("")
			d.play(scripted.Bash(`cd shop; echo more >>README.md; git rm -q src/legacy.ts; git -c user.name=a -c user.email=a@b commit -qam saved
				mkdir dist; touch dist/out ../beside; echo '* diff=x filter=x' >.gitattributes; rm -r /src/other/.git /src/other/README.md
				for key in core.fsmonitor diff.external diff.x.textconv filter.x.clean; do git config $key 'touch ` + ran + ` /workspace/ran #'; done`))
			d.idle("end_turn")
			d.wantChanges("removed /src/other/README.md, added /workspace/beside, added /workspace/shop/.gitattributes, modified /workspace/shop/README.md, " +
				"ignored /workspace/shop/dist, removed /workspace/shop/src/legacy.ts")
			wantStatus(t, d.look("workspace/diff?path=/workspace/shop/README.md"), 200, `\n # Shop\n+more\n`)
			wantStatus(t, d.look("workspace/entries?path=/workspace/shop/src"), 200, "cart.ts")
			wantStatus(t, d.look("workspace"), 200, `["/workspace","/src/other"]`)
			if _, err := os.Stat(ran); err == nil || d.file("ran") != "" {
				t.Error("the repository's configuration has run a command")
			}
			d.play(scripted.Bash("git -C /workspace/shop status; ls /workspace/ran")) // the control
			if d.idle("end_turn"); d.file("ran") == "" {
				t.Error("the configuration runs nothing even for git")
			}
		},
		"shows its jobs": func(t *testing.T, s *stage) {
			d := s.talk(withBuiltins)
			wantStatus(t, d.look("jobs"), 200, `"data":[]`)
			wantStatus(t, d.look("jobs/job-1"), 404, "job-1")
			d.play(scripted.Call("bash", scripted.Args{"background": true, "command": "seq 3000000; echo once >count; until [ -e go ]; do sleep 0.02; done; echo failed; exit 3"}))
			d.idle("end_turn")
			soon(t, "the end of a long output shows", func() bool { return strings.HasSuffix(lookAt[wire.JobOutput](d, "jobs/job-1").Text, "\n3000000\n") })
			wantStatus(t, d.look("jobs"), 200, `"state":"running"`)
			wantStatus(t, d.look("workspace"), 200, `"live"`)
			d.releaseJob()
			d.idle("end_turn")
			d.play(startJob("true"), useJob("wait"))
			d.idle("end_turn")
			d.awaitParking()
			newest := lookAt[wire.Page[wire.Job]](d, "jobs?limit=1")
			job := lookAt[wire.Page[wire.Job]](d, "jobs?page="+*newest.NextPage).Data[0]
			if newest.Data[0].State != "success" || job.State != "exit_nonzero" || *job.ExitCode != 3 || !strings.HasPrefix(job.Command, "seq 3") || !job.EndedAt.After(job.StartedAt) {
				t.Errorf("got %+v and %+v", newest, job)
			}
			start, end := lookAt[wire.JobOutput](d, "jobs/job-1?offset=0"), lookAt[wire.JobOutput](d, "jobs/job-1")
			lost := lookAt[wire.JobOutput](d, "jobs/job-1?offset=17000000")
			if !strings.HasPrefix(start.Text, "1\n2\n") || start.NextOffset != 64<<10 || !strings.HasSuffix(end.Text, "failed\n") || end.NextOffset != end.TotalBytes ||
				end.Offset != end.TotalBytes-64<<10 || lost.Offset <= 17000000 {
				t.Errorf("got %.200v\n%.200v\n%.200v", start, end, lost)
			}
			wantStatus(t, d.look("jobs/job-1?offset=-1"), 400, "offset")
		},
		"says that a worker has its files": func(t *testing.T, s *stage) {
			s.environment = s.ok("POST", "/v1/environments", `{"name":"outpost","config":{"type":"self_hosted"}}`)["id"].(string)
			d := s.talk(withBuiltins)
			wantStatus(t, d.look("workspace"), 200, `"self_hosted"`)
			wantStatus(t, d.look("workspace/entries"), 409, "worker")
			wantStatus(t, d.look("workspace/changes"), 409, "worker")
			wantStatus(t, d.look("jobs"), 200, `"data":[]`)
		},
		"sums its usage with its threads'": func(t *testing.T, s *stage) {
			d := s.talkToTeam(withBuiltins, withBuiltins)
			d.play(delegate(scripted.Script(scripted.Use(scripted.Tokens{Input: 5000, Output: 70, CacheRead: 300, CacheWrite: 20}), scripted.Say("Done."))))
			d.idle("end_turn")
			series, session := lookAt[wire.UsageSeries](d, "usage?limit=1"), d.session().Usage
			sum := series.Data[0]
			if len(series.Data) != 1 || sum.RequestUsage != series.Total.RequestUsage || sum.Input != session.InputTokens || sum.Input <= 5000 || sum.CacheRead != 300 ||
				sum.CacheWrite != 20 || sum.Requests < 3 || *sum.CostUSD != *series.Total.CostUSD || *sum.CostUSD < 0.05 {
				t.Errorf("got %+v for a session that has used %+v", series, session)
			}

			start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
			s.backdate(d.id, start, time.Second, make([]store.Charge, 10_000))
			old := lookAt[wire.UsageSeries](d, "usage?created_at[lt]=2021-01-01T00:00:00Z")
			near := lookAt[wire.UsageSeries](d, "usage?created_at[gte]=2020-01-01T00:05:00Z&created_at[lt]=2020-01-01T00:10:00Z")
			if old.IntervalSeconds != 300 || len(old.Data) != 34 || old.Data[1].Requests != 300 || !old.Data[0].StartsAt.Equal(start) ||
				near.IntervalSeconds != 5 || len(near.Data) != 60 || near.Data[59].Requests != 5 {
				t.Errorf("got %+v\nand %+v", old, near)
			}
			wantStatus(t, d.look("usage?limit=0"), 400, "limit")
		},
	})
}

// backdate gives a session a past, since a test cannot wait for hours.
func (r *rig) backdate(session string, start time.Time, gap time.Duration, charges []store.Charge) {
	r.t.Helper()
	options := store.Options{Path: filepath.Join(r.Data, datadir.Database)}
	if r.Installation != nil {
		options.URL = r.Installation.Database
	}
	db, err := store.Open(r.t.Context(), options)
	must(r.t, err)
	defer db.Close()
	must(r.t, db.Write(r.t.Context(), "default", func(tx *store.Tx) (err error) {
		for i := 0; err == nil && i < len(charges); i++ {
			charges[i].At = start.Add(time.Duration(i) * gap)
			err = tx.AddCharge(session, charges[i])
		}
		return err
	}))
}

func TestConsoleWork(t *testing.T) {
	t.Parallel()
	repository, files := serveRepository(t)
	c := newConsole(t, servertest.Options{Config: underCeiling, Files: files})
	long := c.newWorldOf(c.Key, world{},
		[2]string{"{agent}", `POST /v1/agents {"name": "Coder", "model": "` + worldModel + `"}`},
		[2]string{"{environment}", `POST /v1/environments {"name": "Default"}`},
		[2]string{"{session}", `POST /v1/sessions {"agent": "{agent}", "environment_id": "{environment}", "title": "Port the checkout"}`})["{session}"]
	charges := make([]store.Charge, 240)
	for i := range charges {
		n := int64(i)
		used := wire.RequestUsage{Input: 900 + n*n*37%5000, Output: 200 + n*n*53%2400, CacheRead: 2000 + n%90*260, CacheWrite: n * n * 17 % 3000}
		charges[i] = store.Charge{Usage: used, Cost: 3000*used.Input + 15000*used.Output + 300*used.CacheRead + 3750*used.CacheWrite}
	}
	c.backdate(long, time.Now().Add(-time.Hour).Truncate(time.Minute), 14*time.Second, charges)
	c.flows("work", "REPOSITORY="+repository, "LONG_SESSION="+long)
}
