package box

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/server/store"
)

func TestToolsBehaveAsTheSDKs(t *testing.T) {
	w := prepare(t).begin("")
	spec, _ := w.session()
	a := w.open(spec)
	for _, step := range [][3]string{
		{"bash", `{"command":"mkdir sub; cd sub; X=kept; printf '\\033[1mbold\\033[0m'"}`, "bold"},
		{"bash", `{"command":"echo $X $PWD ~"}`, "kept /workspace/sub /home/agent\n"},
		{"bash", `{"command":"echo no; (exit 3)"}`, "error: no\nexit code: 3"},
		{"bash", `{"restart":true}`, "bash session restarted"},
		{"bash", `{"command":"echo $X $PWD"}`, "/workspace\n"},
		{"bash", `{}`, "error: bash: command is required"},
		{"bash", `{"command":"seq 2000000 >big; printf 'a\\0' >binary; cat"}`, "(no output)"},
		{"write", `{"file_path":"a/b.txt","content":"one\ntwo\ntwo\n"}`, "wrote 12 bytes to a/b.txt"},
		{"read", `{"file_path":"a/b.txt"}`, "one\ntwo\ntwo\n"},
		{"read", `{"file_path":"/workspace/a/b.txt","view_range":[1,2]}`, "one\ntwo"},
		{"read", `{"file_path":"a/b.txt","view_range":[3,-1]}`, "two\n"},
		{"read", `{"file_path":"a/b.txt","view_range":[3,2]}`, "(no output)"},
		{"read", `{"file_path":"big","view_range":[615058,615060]}`, "615058\n615059\n615060"}, // across two pages
		{"grep", `{"pattern":"^o.e$","path":"a"}`, "a/b.txt:1:one"},
		{"glob", `{"pattern":"**/*.txt"}`, "a/b.txt"},
	} {
		if got := a.use(step[0], step[1]); got != step[2] {
			t.Errorf("%s %s:\ngot  %.500q\nwant %q", step[0], step[1], got, step[2])
		}
	}
	a.want(`printf '\211PNG\r\n\032\n0000' >picture`, "!error")
	for _, step := range [][]string{
		{"edit", `{"file_path":"a/b.txt","old_string":"two","new_string":"2"}`, "error", "2 matches"},
		{"edit", `{"file_path":"a/b.txt","old_string":"two","new_string":"2","replace_all":true}`, "!error"},
		{"edit", `{"file_path":"a/b.txt","old_string":"one"}`, "error", "new_string"},
		{"write", `{"file_path":"a/b.txt"}`, "error", "content"},
		{"read", `{"file_path":"a/b.txt"}`, "one\n2\n2\n"},
		{"read", `{"file_path":"big"}`, "error", "view_range"},
		{"read", `{"file_path":"binary"}`, "error", "not a text file"},
		{"read", `{"file_path":"picture"}`, `"media_type":"image/png"`},
		{"read", `{"file_path":"a/b.txt","offset":2}`, "error", "offset"},
		{"read", `{"file_path":"/etc/shadow"}`, "error", "no such file", "!--"},
		{"write", `{"file_path":"/usr/x","content":""}`, "error", "read-only", "!--"},
		{"grep", `{"pattern":"1","path":"big"}`, "narrow the pattern", "!offset"},
		{"bash", `{"command":"cat big"}`, "/run/paddock/output/"},
		{"bash", `{"command":"sleep 600","timeout_ms":50}`, "error", "timed out"},
		{"exec", `{"executable":"true"}`, "error", "no tool"},
	} {
		wantText(t, step[1], a.use(step[0], step[1]), step[2:]...)
	}
	for _, tool := range Tools() {
		if !json.Valid(tool.Schema) {
			t.Errorf("the schema of %s is not JSON", tool.Name)
		}
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	w := prepare(t).begin("")
	spec, _ := w.session()
	a := w.open(spec)
	a.want("mkfifo started", "!error")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(filepath.Join(a.dir, workspaceDir, "started"))
		cancel()
	}()
	result := a.Call(ctx, "bash", json.RawMessage(`{"command":"echo >started; sleep 600"}`))
	wantText(t, "the call", fmt.Sprint(result), "cancelled", "true")
	a.want("cat /proc/*/comm", "bash", "!sleep")
}

func TestASessionSeesNothingOfTheServerOrOfOthers(t *testing.T) {
	w := prepare(t)
	w.file("host/shown", "for everyone")
	w.file("host/home/.gitconfig", "[user]\nname = the-operator\n")
	w.file("host/home/.config/paddock/config.toml", "[env.set]\nOPERATOR = 'the-operators'\n")
	w.file("host/cargo/bin/cargo", "")
	w.file("host/cargo/credentials.toml", "the-operators-token")
	w.config.Environ = append(w.config.Environ, "PIP_CONFIG_FILE="+w.file("host/pip.conf", "the-operators-login"), "CARGO_HOME="+w.dir+"/host/cargo")
	w.config.Environ[1] += ":" + w.dir + "/host/cargo/bin"
	w.config.Private = []string{w.file("host/paddockd.toml", "the-servers-config")}
	// All of it lies in what sessions are shown, as it might in /usr.
	w.begin("[files]\nread = ['host']\n[network]\nallow = ['internal.test']\n[env.set]\nGIVEN = 'to-all'\n")
	first, _ := w.session()
	second, _ := w.session()
	a, b := w.open(first), w.open(second)
	a.want("for f in w ~/h /tmp/t /dev/shm/s /mnt/session/outputs/o; do echo the-first-sessions >$f; done; sleep 600 &", "!error")
	const search = "grep -rsh -e the-operator -e the-servers -e the-first -e everyone /workspace ~ /tmp /dev/shm /mnt /run/paddock/git* "
	a.want(search, "the-first-sessions")
	b.want(search+"; cat /proc/*/comm /proc/*/environ; env; git config -l; ls /etc /opt",
		"for everyone", "GIVEN=to-all", "user.name=Agent", "passwd", "!the-operator", "!the-servers", "!the-first", "!sleep", "!internal.test", "!shadow", "!systemd")
	b.want("ls "+w.config.Dir+"/sessions", "error")

	a.want(`printf '[env.set]\nPLANTED = "yes"\n' >paddock.toml; echo A=1 >.env; git init -q; git commit -q --allow-empty -m x; chmod 0 ~ .`, "!error")
	a.Close()
	a = w.open(first)
	a.want("cat w ~/h .env; git log --format=%an; env; ls /tmp/t", "the-first-sessions\nthe-first-sessions\nA=1\nAgent", "!PLANTED", "No such file")
}

func TestASandboxThatHasEndedIsStartedAgain(t *testing.T) {
	w := prepare(t).begin("[limits]\ndisk = '1MiB'\n")
	spec, _ := w.session()
	a := w.open(spec)
	a.want("echo kept >small; head -c 4M /dev/zero >large; sleep 600", "error", "disk limit", "the server's policy", "!paddock set", "!--disk", "!"+w.dir)
	a.want("rm large; cat small", "kept", "started anew")
	a.want("true", "!started anew")
}

func TestABadCeilingStopsTheStart(t *testing.T) {
	w := prepare(t)
	for ceiling, want := range map[string]string{
		"[network]\nhost_ports = [80]":           "ceiling.toml:2: network.host_ports cannot be set",
		"[files]\nwrite = ['/srv']":              "files.write cannot be set",
		"[env]\npass = ['SERVER_KEY']":           "env.pass cannot be set",
		"backend = 'vm'":                         "backend cannot be set",
		"[files]\nread = ['host/data/sessions']": "the server's own files",
		"[files]\nread = ['/etc']":               "too much",
		"[network]\nca_files = ['missing.pem']":  "does not exist",
	} {
		wantText(t, ceiling, fmt.Sprint(w.tryToBegin(ceiling)), want)
	}
	w.config.Guest = w.dir + "/missing"
	wantText(t, "no guest", fmt.Sprint(w.tryToBegin("[limits]\npids = 99")), "cannot find the paddock binary")
}

func TestRemovalFollowsNoLinkAndOutlastsACrash(t *testing.T) {
	w := prepare(t).begin("")
	bystander := w.file("bystander/file", "kept")
	for _, crash := range []bool{false, true} {
		spec, _ := w.session()
		a := w.open(spec)
		a.want("ln -s "+filepath.Dir(bystander)+" link; mkdir -p a/b; chmod 0 a/b a", "!error")
		w.change(func(tx *store.Tx) error {
			_ = tx.DeleteSession(spec.Session) // it has no agent
			return w.Forget(tx, spec.Session)
		})
		if crash {
			w.Close()
			w.begin("")
		} else {
			must(t, w.Remove("ours", spec.Session))
		}
		if _, err := w.Open(t.Context(), spec); err == nil || exists(a.dir) || !exists(bystander) {
			t.Errorf("crash %v: Open gives %v, the directory is there: %v, the bystander is: %v", crash, err, exists(a.dir), exists(bystander))
		}
	}
}

func BenchmarkFirstResult(b *testing.B) {
	w := prepare(b).begin("")
	for b.Loop() {
		b.StopTimer()
		spec, _ := w.session()
		b.StartTimer()
		a := w.open(spec)
		a.want("true", "!error")
		b.StopTimer()
		a.Close()
		b.StartTimer()
	}
}
