package box

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server is such a program
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/blob"
	"github.com/paddock/paddock/internal/server/skills"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// wantNowhere searches the data directory and the log.
func (w *world) wantNowhere(secrets ...string) {
	w.t.Helper()
	w.mu.Lock()
	all := map[string]string{"the log": w.logged.String()}
	w.mu.Unlock()
	must(w.t, filepath.WalkDir(w.config.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			all[path] = string(data)
		}
		return nil
	}))
	for path, content := range all {
		for _, secret := range secrets {
			if strings.Contains(content, secret) {
				w.t.Errorf("%s holds %s", path, secret)
			}
		}
	}
}

func fileAt(id, path string) string {
	return fmt.Sprintf(`{"type":"file","file_id":%q,"mount_path":%q}`, id, path)
}

func TestFilesAndSkillsAreReadOnly(t *testing.T) { filesAndSkillsAreReadOnly(t, prepare(t).begin("")) }

func filesAndSkillsAreReadOnly(t *testing.T, w *world) {
	const script = "#!/bin/sh\necho it ran\n"
	file, later := w.upload(script), w.upload("later")
	spec, added := w.session(fileAt(file, ""), fileAt(file, "/workspace/in/data.sh"), fileAt(file, "/data.sh"))
	skill := w.skill(map[string]string{"x/SKILL.md": "---\nname: greet\ndescription: Says hello.\n---\n", "x/scripts/run": script, "x/other": script})
	w.change(func(tx *store.Tx) error {
		_, err := PinSkills(tx, spec.Session, []wire.AgentSkill{skill}, "skills")
		// The session keeps what it has been given.
		return errors.Join(err, w.config.Blobs.DeleteFile(tx, file), skills.Delete(tx, w.config.Blobs, skill.SkillID))
	})
	a := w.open(spec)
	for _, path := range []string{uploadsPath + "/" + file, "in/data.sh", "/data.sh", uploadsPath + "/data.sh", "skills/greet/other"} {
		a.want(fmt.Sprintf("p=$(realpath %s); cat $p", path), "echo it ran")
		a.want("(echo x >>$p || rm -f $p || chmod +x $p || $p) 2>&1", "error", "Read-only", "Permission denied", "!it ran")
	}
	a.want("skills/greet/scripts/run; touch skills/greet/scripts/new", "it ran", "Read-only")
	text, err := w.Instructions(t.Context(), spec)
	wantText(t, "the instructions", fmt.Sprint(text, err), "/workspace/skills/greet/SKILL.md: Says hello.", "/workspace/in/data.sh")

	add := func(path string) func(*store.Tx) error {
		return func(tx *store.Tx) error {
			_, err := w.AddFile(tx, spec.Session, json.RawMessage(fileAt(later, path)))
			return err
		}
	}
	w.change(add("deep/er.txt"))
	w.change(func(tx *store.Tx) error { return w.DeleteResource(tx, spec.Session, added[0].ID) })
	a.want("cat /mnt/session/uploads/deep/er.txt; ls /mnt/session/uploads", "later", "!"+file, "!started anew")
	// A link that the sandbox has left does not lead a mount point out of its workspace.
	a.want("ln -s "+w.dir+" planted", "!error")
	w.change(add("/workspace/planted/new"))
	w.change(func(tx *store.Tx) error { return w.DeleteResource(tx, spec.Session, added[2].ID) })
	a.want("cat planted/new; cat /data.sh", "later", "No such file", "started anew")
	if exists(w.dir + "/new") {
		t.Error("a mount point was made through a link")
	}
	for _, path := range []string{
		"/", "../x", "/etc/passwd", "/workspace", "/mnt", uploadsPath, outputsPath + "/x", "deep", "/deep/er.txt", "deep/er.txt/x", "/workspace/skills/x", "a\nb",
	} {
		wantText(t, path, fmt.Sprint(w.config.DB.Write(t.Context(), "ours", add(path))), "mount_path")
	}
	w.change(func(tx *store.Tx) error {
		return errors.Join(w.Forget(tx, spec.Session), w.config.Blobs.DeleteFile(tx, later))
	})
	if left, _ := filepath.Glob(w.config.Dir + "/blobs/*/*"); len(left) > 0 {
		t.Errorf("nothing uses %v", left)
	}
}

func TestRepositoriesAreClonedWithoutTheirTokens(t *testing.T) { repositoriesAreCloned(t, prepare(t)) }

func repositoriesAreCloned(t *testing.T, w *world) {
	const token, weakToken = "ghp_the-right-token", "ghp_the-weak-token"
	setUp := exec.Command("sh", "-ec", `git init -q -b main remote/acme/app; cd remote/acme/app
		save() { echo $1 >version; git add .; git -c user.name=a -c user.email=a@b commit -qm $1; }
		save old; git rev-parse HEAD; git checkout -qb topic; save topic; git checkout -q main; save new`)
	setUp.Dir, setUp.Env = w.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	old, err := setUp.Output()
	must(t, err)
	git := &cgi.Handler{Path: "/usr/bin/env", Args: []string{"git", "http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.dir + "/remote", "GIT_HTTP_EXPORT_ALL=1"}}
	port := w.serveTLS(func(out http.ResponseWriter, in *http.Request) {
		switch _, password, _ := in.BasicAuth(); password {
		case token:
			git.ServeHTTP(out, in)
		case weakToken:
			out.WriteHeader(http.StatusForbidden)
		default:
			out.Header().Set("WWW-Authenticate", "Basic")
			out.WriteHeader(http.StatusUnauthorized)
		}
	})
	w.begin(sites)
	repository := func(host, name, token, rest string) string {
		return fmt.Sprintf(`{"type":"github_repository","url":"https://%s:%d/acme/%s","authorization_token":%q%s}`, host, port, name, token, rest)
	}
	spec, added := w.session(
		repository("git.test", "app", "ghp_a-wrong-token", `,"mount_path":"retried"`),
		repository("git.test", "app", token, ""),
		repository("git.test", "app", token, `,"mount_path":"/src/topic","checkout":{"type":"branch","name":"topic"}`),
		repository("git.test", "app", token, `,"mount_path":"old","checkout":{"type":"commit","sha":"`+strings.TrimSpace(string(old))+`"}`),
		repository("git.test", "app", weakToken, `,"mount_path":"1"`),
		repository("git.test", "missing", token, ""),
		repository("git.test", "app", token, `,"mount_path":"2","checkout":{"type":"branch","name":"missing"}`),
		repository("git.test", "app", token, `,"mount_path":"3","checkout":{"type":"commit","sha":"`+strings.Repeat("1", 40)+`"}`),
		repository("beyond.test", "app", token, `,"mount_path":"4"`))
	a := w.open(spec)
	sync := func() (kinds []string) {
		problems, err := a.Sync(t.Context())
		must(t, err)
		for _, problem := range problems {
			wantText(t, "a problem", problem.Message, "!ghp_", "!"+w.dir)
			kinds = append(kinds, strings.TrimSuffix(strings.TrimPrefix(problem.Type, "repository_"), "_error"))
		}
		return kinds
	}
	wantText(t, "the problems", fmt.Sprint(sync(), sync()), "[authentication forbidden not_found checkout checkout clone] []")
	a.want("cat app/version /src/topic/version old/version; echo mine >app/work; env; cat app/.git/config; ls", "new\ntopic\nold\n", "!ghp_", "!extraHeader", "!missing")
	a.want("git -C app fetch", "error", "denied")

	w.change(func(tx *store.Tx) error {
		_, err := w.SetToken(tx, spec.Session, added[0].ID, token)
		return err
	})
	wantText(t, "with a new token", fmt.Sprint(sync()), "[]")
	a.want("cat retried/version app/work", "new\nmine\n")
	w.wantNowhere(token, weakToken, base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token)))

	for _, params := range []string{
		`"url":"https://me:ghp_in-the-url@git.test/a/b"`, `"url":"file:///srv/a/b"`, `"url":"https://git.test/a/.."`, `"url":"http://git.test/a/b"`,
		`"url":"https://git.test/a/b","checkout":{"type":"branch","name":"--upload-pack=x"}`, `"url":"https://git.test/a/b","checkout":{"type":"commit","sha":"abc"}`,
		`"url":"https://git.test/a/b","authorization_token":"short"`, `"url":"https://git.test/a/b","mount_path":"/usr/src"`,
	} {
		err := w.config.DB.Write(t.Context(), "ours", func(tx *store.Tx) error {
			_, err := w.AddResources(tx, "other", []json.RawMessage{json.RawMessage(`{"type":"github_repository",` + params + "}")})
			return err
		})
		wantText(t, params, fmt.Sprint(err), "resources[0].", "!ghp_")
	}
}

func TestOutputsAreCollectedOnceAndNeverThroughALink(t *testing.T) {
	w := prepare(t).begin("")
	hosts := w.file("elsewhere/secret", "the host's")
	spec, _ := w.session()
	a := w.open(spec)
	// collect returns each output's content and ID.
	collect := func(wantErr string) (contents, ids map[string]string) {
		t.Helper()
		wantText(t, "Collect", fmt.Sprint(a.Collect(t.Context())), wantErr)
		contents, ids = map[string]string{}, map[string]string{}
		var files []*blob.File
		w.change(func(tx *store.Tx) (err error) {
			files, _, err = blob.Files.List(tx, store.Query{Parent: spec.Session})
			return err
		})
		for _, file := range files {
			_, data, err := w.ReadFile(t.Context(), "ours", file.ID, 100)
			must(t, err)
			contents[file.Filename] += string(data)
			ids[file.Filename] = file.ID
		}
		return contents, ids
	}
	a.want(fmt.Sprintf("cd %s; mkdir d; printf 1 | tee a b d/c; : >empty; mkfifo pipe; ln -s %s link; ln -s %s dirlink", outputsPath, hosts, filepath.Dir(hosts)), "!error")
	contents, before := collect("<nil>")
	wantText(t, "at first", fmt.Sprint(contents), "map[a:1 b:1 d/c:1 empty:]")

	w.change(func(tx *store.Tx) error { return w.config.Blobs.DeleteFile(tx, before["empty"]) })
	a.want("printf 2 >a; touch b; truncate -s 600M huge; truncate -s 9M over-quota; printf 3 >z", "!error")
	contents, after := collect(`2 of the entries in /mnt/session/outputs were not collected; the first is "huge"`)
	wantText(t, "later", fmt.Sprint(contents), "map[a:2 b:1 d/c:1 z:3]")
	if before["a"] == after["a"] || before["b"] != after["b"] || before["d/c"] != after["d/c"] {
		t.Errorf("only a has changed, but the files went from %v to %v", before, after)
	}
	w.change(func(tx *store.Tx) error { return w.Forget(tx, spec.Session) })
	if left, _ := filepath.Glob(w.config.Dir + "/blobs/*/*"); len(left) > 0 {
		t.Errorf("nothing uses %v", left)
	}
}
