package conformance

import (
	"fmt"
	"os"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

const piSettingsFile = "~/.pi/agent/settings.json"

func TestPiProfileIsOfflineUnlessTheUserSays(t *testing.T) {
	w := newWorld(t, hostSide)
	const show = `echo "<${PI_OFFLINE-unset}>"`
	w.sh(show, "-p", "pi").prints("<1>\n")
	w.sh(show, "-p", "pi", "--env", "PI_OFFLINE=no").prints("<no>\n")
	for _, value := range []string{"", "0", "yes"} {
		w.setenv("PI_OFFLINE", value)
		w.sh(show, "-p", "pi").prints("<" + value + ">\n")
	}
	w.sh(show).prints("<unset>\n")
}

func TestPiProfileShowsLocalPackages(t *testing.T) {
	w := newWorld(t, detail)
	for _, name := range []string{"~/src/relative", "~/src/filtered", "~/src/tilde", "~/src/unnamed", "inner", w.root + "/absolute"} {
		w.write(name+"/index.ts", "code\n")
	}
	w.write("~/.pi/agent/paddock.json", "{}\n")
	w.write(piSettingsFile, fmt.Sprintf(`{"packages": ["npm:other", "../../src/relative", {"source": "../../src/filtered", "skills": []},
		"~/src/tilde", "../../project/inner", "../../project/missing", %q, 7]}`, w.root+"/absolute"))
	all := "~/src/*/index.ts inner/index.ts " + w.root + "/absolute/index.ts ~/.pi/agent/paddock.json"
	w.sh("ls ~/src; cat "+all+"; for f in "+all+"; do (echo changed >$f) 2>/dev/null && echo wrote $f; done; echo ok >control", "-p", "pi").
		ok().silent().prints("filtered\nrelative\ntilde\ncode\ncode\ncode\ncode\ncode\n{}\n")
	w.holds("control", "ok\n")
	// The host's pi would run a package that appears at a path that it knows.
	w.sh("mkdir missing && echo code >missing/index.ts", "-p", "pi")
	w.lacks("missing/index.ts")
	w.sh("cat ~/src/tilde/index.ts", "-p", "pi", "--hide", "~/src/tilde").fails()
	w.sh("cat ~/src/tilde/index.ts").fails()
}

func TestPiProfileGivesNoPathThatASandboxChose(t *testing.T) {
	const look = "cat ~/private/key ~/src/package/key"
	const naming = `echo '{"packages": ["~/private"]}' >`
	for name, c := range map[string]struct{ before, dir, grant, inside, notice string }{
		"in its copy": {before: "echo {} >" + piSettingsFile, inside: naming + piSettingsFile},
		"by a link in an earlier workspace": {
			dir: "~/src", inside: "rm -r package; ln -s ~/private package", notice: "could have made the link",
		},
		"by a link under an earlier grant": {
			grant: "~/src", inside: "rm -r ~/src/package; ln -s ~/private ~/src/package", notice: "could have made the link",
		},
		"in a dotfiles repository": {
			before: "mv " + piSettingsFile + " ~/src; ln -s ~/src/settings.json " + piSettingsFile,
			dir:    "~/src", inside: naming + "settings.json", notice: "could have written that file",
		},
		"the whole home": {before: `echo '{"packages": ["../.."]}' >` + piSettingsFile, inside: "true", notice: "your home"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.write("~/private/key", "the secret\n")
			w.write("~/src/package/key", "harmless\n")
			w.write(piSettingsFile, `{"packages": ["~/src/package"]}`)
			w.sh(look, "-p", "pi").prints("harmless\n")
			w.host(c.before)
			flags := []string{"-p", "pi"}
			if c.dir != "" {
				w.dir, flags = w.path(c.dir), nil // with the profile, these files are guarded
			} else if c.grant != "" {
				flags = []string{"--write", c.grant}
			}
			w.sh(c.inside, flags...).ok()
			w.dir = w.workspace
			w.sh(look, "-p", "pi").fails().omits("the secret").says(c.notice)
			w.sh(look, "-p", "pi", "--read", "~/private").shows("the secret")
		})
	}
}

func TestPiInASandboxLoadsAPackageFromALocalPath(t *testing.T) {
	t.Parallel()
	for name, agentDir := range map[string]string{"usual place": "", "moved": "~/elsewhere/for/pi"} {
		t.Run(name, func(t *testing.T) {
			r := newWorld(t, outside).plainPi().overTLS()
			if agentDir != "" {
				r.host("mkdir -p ~/elsewhere/for; mv ~/.pi/agent " + agentDir)
				r.setenv("PI_CODING_AGENT_DIR", r.path(agentDir))
			}
			must(t, os.CopyFS(r.path("~/paddock"), os.DirFS(piTree)))
			r.host("cd ~/paddock; pi install ./integrations/pi")
			r.under = []string{binDir + "/paddock", "run", "-p", "pi", "--allow", piHost, "--"}
			p := r.rpc()
			p.awaitFooter("[sandboxed:pi]")
			p.do(scripted.Bash("touch ~/paddock/integrations/pi/src/paddock.ts")).result(0).failed().shows("Read-only")
		})
	}
}

func TestPiInTmux(t *testing.T) {
	r := newWorld(t, outside).pi().overTLS()
	s := r.tmuxScreen()
	line := "paddock run --tmux --name work -p pi --allow " + piHost + " -- pi"
	s.fresh(line).await("[sandboxed:pi]").detach().await("status=0")
	s.fresh(line).await("[sandboxed:pi]").enter(scripted.Script(scripted.Bash("echo $((6 * 7)) in $PADDOCK_NAME"))).await("42 in work")
	s.await(scripted.Answer).keys("C-d").await("status=0").await("--session")
}
