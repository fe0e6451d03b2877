package conformance

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/explain"
)

// checkExplanation holds an answer to what a sandbox does, and returns "yes",
// "no" or, for a denial whose suggestion works, "fix".
func (w *world) checkExplanation(answer explain.Answer, flags []string, works func(flags []string) bool) string {
	w.t.Helper()
	switch {
	case works(flags) != answer.Allowed:
		w.t.Errorf("a sandbox contradicts %+v", answer)
	case answer.Allowed:
		return "yes"
	case answer.Flags == nil:
		return "no"
	case !works(slices.Concat(flags, answer.Flags)):
		w.t.Errorf("the suggestion does not work: %+v", answer)
	}
	return "fix"
}

func (w *world) explanation(subject string, flags []string) []explain.Answer {
	w.t.Helper()
	var report explain.Report
	must(w.t, json.Unmarshal([]byte(w.invoke(append([]string{"explain", subject, "--json"}, flags...)...).ok().stdout), &report))
	return report.Answers
}

func TestExplainedPathsMatchTheSandbox(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"a": "yes yes", ".env": "fix fix", ".git/hooks/note": "yes fix", "hidden/a": "no no", "kept/a": "yes no",
		"~/notes/a b": "fix fix", "~/shown/a": "yes fix", "link": "fix fix", "~/.config/paddock/note": "no no",
		"~/.nvm/versions/node/v1/bin/node": "yes fix", "~/.claude/skills/a": "yes fix", "token": "no no",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts).checkout()
			for _, file := range []string{"hidden/a", "kept/a", "~/shown/a", "~/target"} {
				w.write(file, "content\n")
			}
			must(t, os.Symlink(w.path("~/target"), w.path("link")))
			w.write("token", "content-of-a-long-token\n")
			path := w.write(name, "content-of-the-file\n")
			w.setenv("PATH", w.getenv("PATH")+":"+w.path("~/.nvm/versions/node/v1/bin"))
			flags := []string{"--hide", "hidden", "--readonly", "kept", "--read", "~/shown", "--policy", w.write("~/p.toml",
				"home.show = ['~/.claude/skills']\n[[secrets]]\nenv = 'T'\nfrom = 'file:token'\nhosts = ['a.test']")}
			w.setenv("FILE", path)
			run := func(script string, flags []string) result {
				return w.sh(script, slices.Concat(flags, []string{"--env", "FILE"})...)
			}

			answers := w.explanation(path, flags)
			got := w.checkExplanation(answers[0], flags, func(flags []string) bool {
				return run(`cat "$FILE"`, flags).stdout == "content-of-the-file\n"
			}) + " " + w.checkExplanation(answers[1], flags, func(flags []string) bool {
				run(`echo changed >"$FILE"`, flags)
				data, _ := os.ReadFile(path)
				return string(data) == "changed\n"
			})
			if got != want {
				t.Errorf("got %s, want %s: %+v", got, want, answers)
			}
		})
	}
}

func TestExplainKnowsOfQuarantine(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	answer := w.explanation(".envrc", nil)[1]
	if got := w.checkExplanation(answer, nil, func(flags []string) bool {
		w.sh("echo true >.envrc", flags...)
		return w.exists(".envrc")
	}); got != "fix" {
		t.Errorf("got %s: %+v", got, answer)
	}
}

func TestExplainedHostsMatchTheSandbox(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("curl")
	server := w.serveWeb(helloPage)
	for _, test := range []struct {
		host, want string
		flags      []string
	}{
		{"a.test", "yes", toSite()},
		{"a.test", "no", toSite("--deny", "a.test")},
		{"a.test", "fix", toSite("-p", "sealed")},
		{"a.test", "fix", []string{"--pin", "a.test=127.0.0.1", "--network", "allowlist"}},
		{"localhost", "fix", []string{"-p", "open"}},
	} {
		url := "http://" + server.at(test.host)
		got := w.checkExplanation(w.explanation(url, test.flags)[0], test.flags, func(flags []string) bool {
			return w.sh("curl -fs "+url, flags...).status == 0
		})
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestExplainNeverSuggestsHome(t *testing.T) {
	w := newWorld(t, hostSide)
	for _, path := range []string{w.path("~/.ssh/id_rsa"), w.home, w.root + "/missing"} {
		for _, answer := range w.explanation(path, nil) {
			if answer.Allowed || answer.Flags != nil {
				t.Errorf("%s: %+v", path, answer)
			}
		}
	}
	path := w.write("~/.ssh/id_rsa", "")
	w.invoke("explain", path).shows("--read " + path)
}

func TestHintFollowsAnyFailureButASignal(t *testing.T) {
	w := newWorld(t, hostSide)
	// npm exits with 254 for a missing file, and ssh with 255.
	for _, script := range []string{"exit 1", "exit 254", "exit 255"} {
		w.sh(script).says("hidden from the command")
	}
	w.sh("kill -TERM $$").omits("hidden from the command")
}

func TestHintOffersUnprotectOnlyForBuiltinGuards(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("tools/a", "")
	w.sh("false", "--hide", "tools").says("hidden from the command", "tools").omits("--unprotect")
	w.write(".env", "KEY=secret\n")
	w.sh("false", "--hide", ".env").says(".env").omits("--unprotect")
	w.sh("false", "--hide", "tools").says("--unprotect")
}
