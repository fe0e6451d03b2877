package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/sample"
	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/model/credential"
	"github.com/paddock/paddock/internal/server/objects/objectstest"
	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/store/pgtest"
)

// A sample is a directory of what one release has stored. Its keys were made for it, and open nothing else.
const (
	samplesDir   = "testdata/formats"
	sampleSecret = "a-made-up-secret"
	// sampleMasterKey is the base64 of "a master key for samples, only!!".
	sampleMasterKey = "YSBtYXN0ZXIga2V5IGZvciBzYW1wbGVzLCBvbmx5ISE=\n"
)

// sampleNotes is what a test needs to know of a stored installation.
type sampleNotes struct {
	Key   string
	World world
	// Answers has what the release has answered, by path.
	Answers map[string]string
}

// eachSample first records a new one if PADDOCK_RECORD_SAMPLE names it.
func eachSample(t *testing.T, record, check func(t *testing.T, dir string)) {
	t.Parallel()
	needSandboxes(t)
	if name := os.Getenv("PADDOCK_RECORD_SAMPLE"); name != "" {
		dir := filepath.Join(samplesDir, name)
		must(t, os.MkdirAll(dir, 0o755))
		t.Run("record", func(t *testing.T) { keepOnSQLite(t); record(t, dir) })
	}
	dirs, _ := filepath.Glob(samplesDir + "/*")
	if len(dirs) == 0 {
		t.Fatal("there is no sample")
	}
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		must(t, err)
		t.Run(filepath.Base(dir), func(t *testing.T) { keepOnSQLite(t); check(t, dir) })
	}
}

func readSample(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestAStoredBackupIsRestoredAndGoesOn(t *testing.T) {
	eachSample(t, func(t *testing.T, dir string) {
		r := recordSample(t, nil, dir+"/sqlite.json")
		_, err := r.Run("auth", "set", "anthropic", "a-made-up-key")
		must(t, err)
		_, err = r.Run("backup", r.Dir+"/backup.tar.gz")
		must(t, err)
		for from, to := range map[string]string{r.Dir + "/backup.tar.gz": "/backup.tar.gz", r.Data + "/auth.json": "/auth.json"} {
			must(t, os.WriteFile(dir+to, readSample(t, from), 0o644))
		}
	}, func(t *testing.T, dir string) {
		s := prepareSample(t, nil)
		_, err := s.Run("restore", dir+"/backup.tar.gz")
		must(t, err)
		s.open(dir + "/sqlite.json")
		s.goOn()

		// A released migration never changes.
		const schema = "SELECT group_concat(sql, ';') FROM (SELECT sql FROM sqlite_master ORDER BY name)"
		fresh := prepare(t, servertest.Options{})
		fresh.key("default", "admin")
		var upgraded, made string
		must(t, s.database().QueryRow(schema).Scan(&upgraded))
		if must(t, fresh.database().QueryRow(schema).Scan(&made)); upgraded != made {
			t.Errorf("the sample has become\n%s\nand a new database is\n%s", upgraded, made)
		}

		must(t, os.WriteFile(fresh.Data+"/auth.json", readSample(t, dir+"/auth.json"), 0o600))
		entries, err := credential.Load(fresh.Data)
		if got := entries["anthropic"]; err != nil || got.Value != "a-made-up-key" || !strings.HasPrefix(got.BaseURL, "http://127.0.0.1:") {
			t.Errorf("auth.json gives %v, %v", entries, err)
		}
	})
}

func TestAStoredPostgreSQLInstallationGoesOn(t *testing.T) {
	installation := func(t *testing.T) *servertest.Installation {
		storage := objectstest.Directory(t)
		return &servertest.Installation{Database: pgtest.URL(t), Storage: storage.TOML(), Objects: storage, MasterKey: sampleMasterKey}
	}
	eachSample(t, func(t *testing.T, dir string) {
		i := installation(t)
		recordSample(t, i, dir+"/postgres.json")
		runProgram(t, nil, pgtest.Program("pg_dump"), "--no-owner", "--no-privileges", "--compress=9", "--file="+dir+"/postgres.sql.gz", i.Database)
		runProgram(t, nil, "tar", "--create", "--gzip", "--owner=0", "--group=0", "--numeric-owner", "--file="+dir+"/storage.tar.gz", "--directory="+i.Objects.URL, ".")
	}, func(t *testing.T, dir string) {
		i := installation(t)
		dump, err := gzip.NewReader(bytes.NewReader(readSample(t, dir+"/postgres.sql.gz")))
		must(t, err)
		runProgram(t, dump, pgtest.Program("psql"), "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", i.Database)
		must(t, sample.Unpack(readSample(t, dir+"/storage.tar.gz"), i.Objects.URL))
		s := prepareSample(t, i)
		s.open(dir + "/postgres.json")
		s.goOn()
	})
}

func runProgram(t *testing.T, input io.Reader, args ...string) {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin = input
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, said)
	}
}

// recordSample returns a stopped server that has one object of each kind, and a session in the middle of a turn.
func recordSample(t *testing.T, installation *servertest.Installation, notesFile string) *rig {
	// The OAuth provider and the repository are on loopback.
	sites := serveWorlds(t)
	must(t, sites.Stop())
	repository, files := serveRepository(t)
	options := sites.Options
	options.Installation = installation
	options.Files["ca.pem"] = files["ca.pem"]
	options.Files["ceiling.toml"] = strings.Replace(options.Files["ceiling.toml"], "hosts = {", "ca_files = ['ca.pem']\nhosts = {'a.test' = '127.0.0.1', ", 1)
	options.Config += stageConfig
	s := &stage{rig: serve(t, options)}
	s.mcpURL = sites.mcpURL

	w := s.newWorld(s.Key, "default")
	s.visitor().signIn(s.Key)
	s.try(s.Key, w.fill("GET /v1/environments/{self_hosted_id}/work/poll"), "Anthropic-Worker-ID", "a-worker")
	s.try(s.Key, w.fill(`POST /v1/vaults/{vault_id}/credentials {"auth": {"type": "environment_variable", "secret_name": "KEY", "secret_value": "`+sampleSecret+`",
		"networking": {"type": "limited", "allowed_hosts": ["a.test"]}}}`), "Idempotency-Key", "once")
	w["{tools}"], w["{repository}"] = withBuiltins+","+withLookup, repository
	s.newWorldOf(s.Key, w, [2]string{"{midway_id}", sessionOf + `{"type": "agent_with_overrides", "id": "{agent_id}", "tools": [{tools}], ` + ownSkill + `},
		"vault_ids": ["{vault_id}"], "resources": [{"type": "github_repository", "url": "{repository}"}, {"type": "file", "file_id": "{file_id}"}]}`})
	d := &dialogue{stage: s, id: w["{midway_id}"]}
	d.listen()
	d.play(scripted.Bash(`echo first >note; echo gone >gone; ln -s note link; ln note twin; truncate -s 1M holes; echo private >~/note
echo out >/mnt/session/outputs/out; curl -s -H "X-Key: $KEY" ` + repository))
	d.idle("end_turn")
	d.play(scripted.Bash("echo second >>note; rm gone; chmod 600 holes; echo more >>shop/README.md"), callLookup("otter"), scripted.Say("Done."))
	w["{lookup_id}"] = d.idle("requires_action").last().StopReason.EventIDs[0]
	delete(w, "{tools}")

	// These are asked of a server that has just started, as they will be.
	must(t, s.Stop())
	s.start()
	notes := sampleNotes{Key: s.Key, World: w, Answers: map[string]string{}}
	for _, request := range everyRoute {
		path, isGet := strings.CutPrefix(request, "GET ")
		unstored := slices.ContainsFunc([]string{"/stream", "/poll", "/stats", "/models", "/agent_options", "/paddock/workspace"}, func(part string) bool { return strings.Contains(path, part) })
		if !isGet || unstored {
			continue
		}
		paths := []string{path}
		if !strings.Contains(path, "{app_id}") && !strings.Contains(path, "{job}") && !strings.Contains(path, "{thread_id}") && !strings.Contains(path, "{resource_id}") {
			paths = append(paths, strings.NewReplacer("{session_id}", "{midway_id}", "{parent_session_id}", "{midway_id}", "{asking_session_id}", "{midway_id}").Replace(path))
		}
		for _, path := range paths {
			answer := s.do(s.Key, "GET", w.fill(path), "")
			wantStatus(t, answer, 200, "")
			notes.Answers[path] = strings.ToValidUTF8(answer.Body, "?")
		}
	}
	must(t, s.Stop())
	data, err := json.MarshalIndent(notes, "", "\t")
	must(t, err)
	must(t, os.WriteFile(notesFile, append(data, '\n'), 0o644))
	return s.rig
}

// reopened is a server on a copy of a sample.
type reopened struct {
	*stage
	port  string
	world world
}

func prepareSample(t *testing.T, installation *servertest.Installation) *reopened {
	model := scriptedModel(t)
	port, files := pinnedSite(t, func(out http.ResponseWriter, in *http.Request) {
		_, _ = fmt.Fprint(out, "unsealed: ", in.Header.Get("X-Key") == sampleSecret)
	})
	// The ports that the sample names are no longer this test's.
	files["ceiling.toml"] = strings.Replace(files["ceiling.toml"], "['a.test', 'b.test']", "['a.test"+port+"']", 1)
	return &reopened{port: port, stage: &stage{model: model, rig: prepare(t, servertest.Options{
		Config: "[defaults]\npolicy = 'ceiling.toml'\n", Files: files, Installation: installation,
		Env: []string{"ANTHROPIC_API_KEY=" + providerKey, "ANTHROPIC_BASE_URL=" + model.AnthropicURL},
	})}}
}

// open starts the server, which must answer as the release did.
func (s *reopened) open(notesFile string) {
	var notes sampleNotes
	must(s.t, json.Unmarshal(readSample(s.t, notesFile), &notes))
	s.Key, s.world = notes.Key, notes.World
	if s.start(); s.Key != notes.Key || len(notes.Answers) == 0 {
		s.t.Fatal("it has made a first key, or the sample has no answers")
	}
	for _, path := range slices.Sorted(maps.Keys(notes.Answers)) {
		today := strings.ToValidUTF8(s.do(s.Key, "GET", s.world.fill(path), "").Body, "?")
		// A session ages, and a link's time is not kept.
		if err := sample.Compare(today, notes.Answers[path], "duration_seconds", "modified_at"); err != nil {
			s.t.Errorf("GET %s:\n%.2000v", path, err)
		}
	}
}

// goOn finishes the turn that was stored, and uses all that its session had.
func (s *reopened) goOn() {
	d := &dialogue{stage: s.stage, id: s.world["{midway_id}"]}
	d.listen()
	d.idle("end_turn")
	d.idle("requires_action")
	d.send(userResult(s.world["{lookup_id}"], "a swimmer"))
	wantTexts(s.t, d.idle("end_turn").of("agent.message").texts(), "Done.")

	script := d.play(scripted.Bash(`cat link ~/note /mnt/session/outputs/out /mnt/session/uploads/*; echo; tail -n1 skills/tidy/SKILL.md
stat -c '%a %s' holes; stat -c %h twin; ls gone 2>/dev/null; git -C shop status --short; curl -sS -H "X-Key: $KEY" https://a.test` + s.port))
	wantTexts(s.t, d.idle("end_turn").toolTexts(), "first\nsecond\nprivate\nout\nof-default\nTidy up.\n600 1048576\n2\n M README.md\nunsealed: true")
	for _, earlier := range []string{"truncate -s 1M", "otter", "a swimmer"} {
		wantTexts(s.t, []string{s.shown(script).Body}, earlier)
	}
	wantStatus(s.t, d.look("workspace/diff?path=/workspace/shop/README.md"), 200, `\n # Shop\n+more\n`)
}
