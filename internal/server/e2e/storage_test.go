package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/servertest"
)

const (
	changesLost = "workspace_changes_lost_error"
	notSaved    = "workspace_not_saved_error"
	lossNotice  = "Look at the files before you go on."
)

// onStorage returns a replica that has not started. more goes on in the table [storage].
func onStorage(t *testing.T, storage objectstest.Storage, more string) *stage {
	t.Helper()
	needSandboxes(t)
	model, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() { must(t, model.Close()) })
	options := shared(t, servertest.Options{Config: stageConfig, Env: []string{"ANTHROPIC_API_KEY=scripted", "ANTHROPIC_BASE_URL=" + model.AnthropicURL}})
	options.Installation.Storage = storage.TOML() + more
	return &stage{model: model, rig: prepare(t, options)}
}

func (s *stage) raise() *stage {
	s.t.Helper()
	s.start()
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	return s
}

func (s *stage) understudy() *stage {
	s.t.Helper()
	return &stage{rig: s.replica(), model: s.model, environment: s.environment}
}

// goOnAt continues a dialogue through another replica.
func (d *dialogue) goOnAt(s *stage) {
	d.t.Helper()
	d.stage = s
	d.listen()
}

// wantFailures compares the types of all the session's errors so far.
func (d *dialogue) wantFailures(want ...string) {
	d.t.Helper()
	var got []string
	for _, e := range heardEvents(d.heard).of("session.error") {
		got = append(got, e.Error.Type)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		d.t.Errorf("got the errors %v, want %v\n%s", got, want, heardEvents(d.heard).of("session.error"))
	}
}

func (d *dialogue) wantNotices(script string, want int) {
	d.t.Helper()
	if got := strings.Count(d.shown(script).Body, lossNotice); got != want {
		d.t.Errorf("the model has had %d notices of a loss, want %d", got, want)
	}
}

func bytesIn(sizes map[string]int64) (sum int64) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}

func TestASessionsFilesFollowItToAnotherReplica(t *testing.T) {
	t.Parallel()
	objectstest.Each(t, func(t *testing.T, storage objectstest.Storage) {
		a := onStorage(t, storage, "cache_mib = 0\n")
		var repository string
		repository, a.Files = serveRepository(t)
		a.Config += underCeiling
		a.Env = append(a.Env, "AWS_SECRET_ACCESS_KEY="+objectstest.SecretKey)
		b := a.raise().understudy()
		skill, err := b.client.Beta.Skills.New(t.Context(), anthropic.BetaSkillNewParams{Files: []io.Reader{namedFile("greet/SKILL.md", greetSkill)}})
		must(t, err)
		upload := b.uploadFile("in.txt", "given\n")
		agent := a.ok("POST", "/v1/agents", fmt.Sprintf(`{"name":"a","model":%q,"tools":[%s],"skills":[{"type":"custom","skill_id":%q}]}`, stageModel, withBuiltins, skill.ID))["id"]
		d := &dialogue{stage: a, id: a.ok("POST", "/v1/sessions", fmt.Sprintf(`{"agent":%q,"environment_id":%q,"resources":[
			{"type":"file","file_id":%q,"mount_path":"/workspace/in.txt"},{"type":"github_repository","url":%q}]}`, agent, a.environment, upload.ID, repository))["id"].(string)}
		d.listen()
		const describe = `cat in.txt ~/notes /mnt/session/outputs/*; tail -n 2 skills/greet/SKILL.md; git -C shop status --short
			stat -c '%N %A %h %s %y' large twin sparse locked/*; stat -c %A locked; readlink link; cksum large`
		results := d.shell(
			`head -c 1M /dev/urandom >large; ln large twin; ln -s /etc/passwd link; truncate -s 1T sparse; mkdir locked; echo x >locked/$'\xff'; chmod 555 locked
			echo home >~/notes; echo report >/mnt/session/outputs/report.md; echo more >>shop/README.md`,
			describe, fmt.Sprintf("ls -A %s %s 2>/dev/null; env | grep -c AWS_SECRET", storage.Directory(), storage.CredentialsFile),
		).toolTexts()
		wantTexts(t, results[1:2], "given\nhome\nreport\ndescription: Says hello.\n---\n M README.md\n")
		if !strings.HasPrefix(results[2], "0\n") {
			t.Errorf("the session sees of the storage: %q", results[2])
		}
		whole := bytesIn(storage.Sizes(t, "sessions/"))
		if whole < 1<<20 || whole > 1<<20+200<<10 {
			t.Errorf("when the session is idle, its save has %d bytes", whole)
		}

		must(t, a.Stop())
		d.goOnAt(b)
		wantStatus(t, d.look("workspace/changes"), 200, `"/workspace/shop/README.md"`)
		wantStatus(t, d.look("workspace/changes"), 200, `"modified"`)
		wantStatus(t, d.look("workspace/entries"), 200, "in.txt")
		if d.file("audit.jsonl") == "" {
			t.Error("the audit log has not come along")
		}
		if got := d.shell(describe, "echo second >small").toolTexts()[0]; got != results[1] {
			t.Errorf("got\n%s\nwant\n%s", got, results[1])
		}
		if more := bytesIn(storage.Sizes(t, "sessions/")) - whole; more <= 0 || more > 20<<10 {
			t.Errorf("a small change has taken %d bytes", more)
		}
		outputs, err := b.client.Beta.Files.List(t.Context(), anthropic.BetaFileListParams{ScopeID: anthropic.String(d.id)})
		if must(t, err); len(outputs.Data) != 1 || b.fileContent(outputs.Data[0].ID) != "report\n" {
			t.Errorf("got %s", outputs.RawJSON())
		}

		a.start()
		must(t, b.Stop())
		d.goOnAt(a)
		wantTexts(t, d.shell("cat small in.txt").toolTexts(), "second\ngiven\n")
		d.wantFailures()

		b.start()
		for _, path := range []string{"/v1/sessions/" + d.id, "/v1/files/" + upload.ID, "/v1/skills/" + skill.ID} {
			a.ok("DELETE", path, "")
		}
		soon(t, "nothing is left", func() bool {
			copiesA, _ := filepath.Glob(a.Data + "/cache/*/*/*")
			copiesB, _ := filepath.Glob(b.Data + "/cache/*/*/*")
			return len(copiesA)+len(copiesB) == 0 && len(storage.Sizes(t, "")) == len(storage.Sizes(t, "installations/"))
		})
	})
}

// midTurn leaves a session waiting for the model, after one saved turn and one change since.
func (s *stage) midTurn() (d *dialogue, script, gate string) {
	s.t.Helper()
	d, gate = s.talk(withBuiltins), rand.Text()
	d.shell("echo saved >f")
	script = d.play(scripted.Bash("echo later >>f"), scripted.Wait(gate), scripted.Bash("cat f"), scripted.Say("done"))
	d.until("agent.tool_result")
	return d, script, gate
}

func TestATakeoverTellsOfLostChangesAndOfNoOthers(t *testing.T) {
	t.Parallel()
	a := onStorage(t, objectstest.S3(t), "").raise()
	busy, script, gate := a.midTurn()
	idle, team, working := a.talk(withBuiltins), a.talkToTeam(withBuiltins, withBuiltins), a.talk(withBuiltins)
	idle.shell("sleep 600 &")
	idle.shell("kill -9 $!; wait; echo saved >f")
	left := a.talk(withBuiltins)
	left.shell("sleep 600 &")
	left.shell() // a turn without a tool does not forget it
	team.play(delegate(scripted.Script(scripted.Bash("echo saved >f"))))
	team.idle("end_turn")
	job := working.play(startJob(""), scripted.Say("Waiting."), scripted.Say("Seen."))
	working.idle("end_turn")
	clicked := a.talkWith(a.params(a.agentWith(withShellApps())))
	app, _ := clicked.showApp("mcp__sh__show")
	wantStatus(t, app.call("show"), 200, `"status":"done"`)
	b := a.understudy()
	a.Kill()
	b.model.Open(gate)

	busy.goOnAt(b)
	wantTexts(t, busy.idle("end_turn").toolTexts(), "saved\n")
	if got := busy.shell("cat f").toolTexts()[0]; got != "saved\n" {
		t.Errorf("got %q", got)
	}
	busy.wantFailures(changesLost)
	busy.wantNotices(script, 1)
	if told := heardEvents(busy.heard).of("session.error"); len(told) == 1 && !strings.Contains(told[0].Error.Message, "last saved, at 20") {
		t.Errorf("got %s", told)
	}
	working.goOnAt(b)
	working.idle("end_turn")
	working.wantFailures(changesLost)
	working.wantNotices(job, 1)
	for _, d := range []*dialogue{clicked, left} {
		d.goOnAt(b)
		d.shell()
		d.wantFailures(changesLost)
	}
	for _, d := range []*dialogue{idle, team} {
		d.goOnAt(b)
		script := d.play(scripted.Bash("cat f"), scripted.Say("done"))
		wantTexts(t, d.idle("end_turn").toolTexts(), "saved\n")
		d.wantFailures()
		d.wantNotices(script, 0)
	}
}

func TestATurnKeepsItsChangesOverARestartOrAHandover(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(*stage) *stage{
		"restart": func(a *stage) *stage {
			a.Kill()
			a.start()
			return a
		},
		"handover": func(a *stage) *stage {
			b := a.understudy()
			must(a.t, a.Stop())
			return b
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := onStorage(t, objectstest.Directory(t), "").raise()
			d, _, gate := a.midTurn()
			d.goOnAt(move(a))
			a.model.Open(gate)
			wantTexts(t, d.idle("end_turn").toolTexts(), "saved\nlater\n")
			d.wantFailures()
		})
	}
}

func TestAHarnessGoesOnWithItsFilesOnAnotherReplica(t *testing.T) {
	t.Parallel()
	a := onStorage(t, objectstest.Directory(t), "")
	dirs, path := installed()
	read, _ := json.Marshal(append([]string{}, dirs...)) // they are strings
	a.Files = map[string]string{"ceiling.toml": fmt.Sprintf("[files]\nread = %s\n[env.set]\nPATH = %q\n", read, strings.Join(path, ":"))}
	a.Config += underCeiling
	d := a.raise().talkIn(piAgent, withBuiltins)
	d.shell("echo saved >f")
	b := a.understudy()
	must(t, a.Stop())
	d.goOnAt(b)
	gate := rand.Text()
	script := d.play(scripted.Bash("cat f; echo later >>f"), scripted.Wait(gate), scripted.Bash("cat f"), scripted.Say("done"))
	wantTexts(t, d.until("agent.tool_result").toolTexts(), "saved")
	// A harness that had not found its own conversation would have been told it in a message.
	if got := saidBy("assistant", d.shown(script)); !slices.Contains(got, "done") {
		t.Errorf("the harness has not resumed its conversation: %q", got)
	}
	a.start()
	b.Kill()
	a.model.Open(gate)
	d.goOnAt(a)
	d.idle("end_turn")
	if got := d.shell("cat f").toolTexts()[0]; strings.TrimSpace(got) != "saved" {
		t.Errorf("got %q", got)
	}
	d.wantFailures(changesLost)
	if !slices.ContainsFunc(a.model.Seen(), func(r scripted.ChatRequest) bool { return strings.Contains(r.Body, lossNotice) }) {
		t.Error("the harness was not told of the loss")
	}
}

// breakSaves is for a directory that has a save already.
func breakSaves(t *testing.T, storage objectstest.Storage) (mend func()) {
	saves := filepath.Join(storage.URL, "sessions")
	away := saves + "." + rand.Text()
	must(t, os.Rename(saves, away))
	must(t, os.WriteFile(saves, nil, 0o600))
	return func() {
		// A link takes the file's place in one step. In a gap, a replica that tries again would make the directory.
		must(t, os.Symlink(filepath.Base(away), saves+".link"))
		must(t, os.Rename(saves+".link", saves))
	}
}

func TestAFailedSaveOrRestoreIsTold(t *testing.T) {
	t.Parallel()
	storage := objectstest.Directory(t)
	a := onStorage(t, storage, "session_mib = 1\n").raise()
	saves := filepath.Join(storage.URL, "sessions")
	d := a.talk(withBuiltins)
	d.shell("echo one >f")
	if told := d.shell("head -c 2M /dev/urandom >large").of("session.error").String(); !strings.Contains(told, "more than 1048576 bytes") {
		t.Errorf("got %s", told)
	}
	mend := breakSaves(t, storage)
	if told := d.shell("rm large; echo two >>f").of("session.error").String(); !strings.Contains(told, "log has the cause") || strings.Contains(told, storage.URL) {
		t.Errorf("got %s", told)
	}
	mend()
	d.shell() // a turn without a tool tries again
	d.wantFailures(notSaved, notSaved)

	mend = breakSaves(t, storage)
	d.shell("echo three >>f")
	must(t, a.Stop()) // which tries once more
	b := a.understudy()
	d.goOnAt(b)
	wantStatus(t, d.look("workspace"), 503, "cannot be fetched")
	d.play(scripted.Bash("echo on nothing >f"))
	wantTexts(t, d.idle("retries_exhausted").toolTexts(), "cannot be fetched")
	must(t, os.Remove(saves))
	wantStatus(t, d.look("workspace"), 503, "damaged or missing")
	must(t, os.WriteFile(saves, nil, 0o600))
	mend()
	if got := d.shell("cat f").toolTexts()[0]; got != "one\ntwo\n" {
		t.Errorf("got %q", got)
	}
	d.wantFailures(notSaved, notSaved, notSaved, notSaved, changesLost, "unknown_error")
	if left, _ := filepath.Glob(filepath.Join(b.Data, datadir.Sessions, "*")); len(left) > 0 {
		t.Errorf("a replica has used the directory of a server that is alone: %v", left)
	}
}

func TestAFailedSaveIsTriedAgainAfterItsSandboxHasClosed(t *testing.T) {
	t.Parallel()
	storage := objectstest.Directory(t)
	a := onStorage(t, storage, "")
	a.Config = "sessions.idle_sandboxes = 0\n" + a.Config
	b := a.raise().understudy()
	d := a.talk(withBuiltins)
	logs := func(s *stage, text string, times int) {
		soon(t, "the log says "+text, func() bool { return strings.Count(s.Log(), text) >= times })
	}
	givesBack := func(s *stage) {
		soon(t, "the session is given back", func() bool {
			return strings.Contains(s.do("", "GET", "/metrics", "").Body, "\npaddockd_sessions_held 0\n")
		})
	}
	d.shell("echo one >f")
	givesBack(a)
	mend := breakSaves(t, storage)
	d.shell("echo two >>f")
	logs(a, "still not saved", 1)
	// Meanwhile a turn goes to the replica that has the files.
	d.goOnAt(b)
	wantTexts(t, d.shell("cat f; echo three >>f").toolTexts(), "one\ntwo\n")
	logs(a, `"a session's files were not saved"`, 4) // at each turn's end, and at each sandbox's
	mend()
	logs(a, "saved after all", 1)
	givesBack(a)
	must(t, a.Stop())
	wantTexts(t, d.shell("cat f").toolTexts(), "one\ntwo\nthree\n")
	givesBack(b)

	// A replica that starts again goes on trying.
	mend = breakSaves(t, storage)
	d.shell("echo four >>f")
	must(t, b.Stop())
	mend()
	b.start()
	logs(b, "saved after all", 1)
	a.start()
	must(t, b.Stop())
	d.goOnAt(a)
	wantTexts(t, d.shell("cat f").toolTexts(), "one\ntwo\nthree\nfour\n")
	if told := heardEvents(d.heard).of("session.error").String(); strings.Contains(told, changesLost) {
		t.Errorf("got %s", told)
	}
}

func TestASessionGoesOnFromBeforeADamagedSave(t *testing.T) {
	t.Parallel()
	storage := objectstest.Directory(t)
	a := onStorage(t, storage, "").raise()
	d := a.talk(withBuiltins)
	d.shell("echo one >f")
	sound := storage.Sizes(t, "sessions/")
	d.shell("echo two >>f")
	a.wantRefusal("no damaged or missing save", "rewind", d.id)
	a.wantRefusal("no such session", "rewind", d.id, "--workspace", "other")
	b := a.understudy()
	must(t, a.Stop())
	for key := range storage.Sizes(t, "sessions/") {
		if sound[key] == 0 {
			must(t, os.WriteFile(filepath.Join(storage.URL, key), []byte("damaged"), 0o600))
		}
	}
	d.goOnAt(b)
	d.play(scripted.Bash("cat f"))
	wantTexts(t, d.idle("retries_exhausted").toolTexts(), "damaged or missing")
	if out, err := b.Run("rewind", d.id); err != nil || !strings.Contains(out, "from its files of 20") {
		t.Fatalf("got %q, %v", out, err)
	}
	script := d.play(scripted.Bash("cat f"), scripted.Say("done"))
	turn := d.idle("end_turn")
	if got, told := turn.toolTexts()[0], turn.of("session.error").String(); got != "one\n" || !strings.Contains(told, "were damaged") {
		t.Errorf("got %q and %s", got, told)
	}
	d.wantFailures("unknown_error", changesLost)
	d.wantNotices(script, 1)
}

func TestAReplicaStartsOnlyOnTheInstallationsStorage(t *testing.T) {
	t.Parallel()
	a := onStorage(t, objectstest.Directory(t), "").raise()
	refuses := func(r *rig, want string) {
		t.Helper()
		if err := r.Start(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wrongKeys := objectstest.S3(t)
	wrongKeys.CredentialsFile = ""
	a.Env = append(a.Env, "AWS_ACCESS_KEY_ID=unknown", "AWS_SECRET_ACCESS_KEY=wrong")
	for storage, want := range map[string]string{
		objectstest.S3(t).TOML():          "is not where this database's files are",
		wrongKeys.TOML():                  "cannot write to the storage",
		`url = "` + a.Dir + `/unmounted"`: "make or mount",
		"":                                "needs the same storage",
	} {
		b, installation := a.prepareReplica(), *a.Installation
		b.Installation, installation.Storage = &installation, storage
		refuses(b, want)
	}
	keepOnSQLite(t)
	refuses(prepare(t, servertest.Options{Config: "[storage]\n" + objectstest.Directory(t).TOML()}), "storage.url is for PostgreSQL")
	a.understudy()
}
