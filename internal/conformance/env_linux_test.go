package conformance

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestEnvIsAShortAllowlist(t *testing.T) {
	w := newWorld(t, detail)
	for _, name := range []string{"API_TOKEN", "SSH_AUTH_SOCK", "LC_TOKEN", "GIT_ASKPASS", "JAVA_HOME"} {
		w.setenv(name, "sesame")
	}
	w.run("--name", "n", "--", "env").ok().omits("sesame").
		shows("PATH="+w.getenv("PATH")+"\n", "TERM=xterm\n", "LANG=C.UTF-8\n", "PADDOCK_SANDBOX=1\n", "PADDOCK_NAME=n\n", "PADDOCK_PROFILE=")
	w.sh("cat /proc/[0-9]*/environ").shows("PADDOCK_SANDBOX").omits("sesame")
	w.sh("echo $API_TOKEN", "--env", "API_TOKEN").prints("sesame\n")
}

func TestEnvSourcesAreLayered(t *testing.T) {
	w := newWorld(t, anyShare)
	w.write(".env.test", "\ufeffA=file \r\nB=file\r\nC=file\r\n")
	w.setenv("B", "host")
	w.setenv("C", "host")
	w.sh("echo $A $B $C; cat .env.test", "--env-file", ".env.test", "--env", "B", "--env", "C", "--env", "C=set").ok().prints("file host set\n")
}

func TestEnvDescribesThePolicy(t *testing.T) {
	w := newWorld(t, detail)
	secret, rc, notes := w.write(".env", ""), w.write(".envrc", ""), w.write("~/notes", "")
	r := w.sh(`printf %s "$PADDOCK_POLICY_JSON"`, "--allow", "a.test", "--read", notes, "--env", "KEY=sesame").ok().omits("sesame")
	var got struct {
		Files   map[string][]string
		Network struct{ Allow []string }
	}
	must(t, json.NewDecoder(strings.NewReader(r.stdout)).Decode(&got))
	for key, path := range map[string]string{"write": w.workspace, "read": notes, "readonly": rc, "hide": secret} {
		r.check(slices.Contains(got.Files[key], path), "want %s under %s", path, key)
	}
	r.check(slices.Equal(got.Network.Allow, []string{"a.test"}), "want the allowed host")
}
