package conformance

import (
	"net"
	"os"
	"strings"
	"testing"
)

// mounts returns the flags for a policy with these inline tables.
func (w *world) mounts(tables ...string) []string {
	return []string{"--policy", w.write("~/mounts.toml", "mounts = [{"+strings.Join(tables, "}, {")+"}]\n")}
}

func TestMountIsReadOnlyUnlessAsked(t *testing.T) {
	w := newWorld(t)
	w.write("~/data/a", "a\n")
	w.write("~/one", "one\n")
	flags := w.mounts("at = '/data', from = '~/data'", "at = '~/conf/one', from = '~/one'")
	w.sh("cat /data/a ~/conf/one; ! echo x >/data/a && ! echo x >~/conf/one && test ! -e ~/data", flags...).ok().prints("a\none\n")
	w.holds("~/data/a", "a\n")
	w.holds("~/one", "one\n")
	w.sh("echo x >/data/a; echo x >/one", w.mounts("at = '/data', from = '~/data', write = true", "at = '/one', from = '~/one', write = true")...).ok()
	w.holds("~/data/a", "x\n")
	w.holds("~/one", "x\n")
}

func TestMountNoExec(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/data/a", "")
	for _, source := range []string{"from = '~/data', write = true", "volume = 'v', write = true", "tmpfs = true"} {
		const script = "printf '#!/bin/sh\\necho ran\\n' >/m/run && chmod +x /m/run && /m/run"
		w.sh(script, w.mounts("at = '/m', "+source)...).ok().prints("ran\n")
		if r := w.sh(script, w.mounts("at = '/m', noexec = true, "+source)...).prints(""); w.on("docker") && source != "tmpfs = true" {
			r.exits(125).says("docker cannot keep the files in /m from being executed")
		} else {
			r.exits(126)
		}
	}
}

func TestMountTmpfsHasItsSize(t *testing.T) {
	w := newWorld(t, detail)
	flags := w.mounts("at = '/scratch', tmpfs = true, size = '64KiB'")
	w.sh("echo $(($(stat -f -c '%b*%S' /scratch)))", flags...).ok().prints("65536\n")
	w.sh("head -c 32768 /dev/zero >/scratch/a && ! head -c 65536 /dev/zero >/scratch/b", flags...).ok().says("No space left")
	w.sh("ls /scratch", flags...).ok().prints("")
}

func TestMountOverADirectoryOfTheWorkspace(t *testing.T) {
	w := newWorld(t, detail).checkout()
	flags := w.mounts("at = 'node_modules', volume = 'deps', write = true")
	w.sh("true", flags...).exits(125).says("does not exist", "mkdir -p")
	w.lacks("node_modules")
	w.write("node_modules/host", "")
	w.sh("ls node_modules; echo kept >node_modules/dep", flags...).ok().prints("")
	w.sh("cat node_modules/dep", flags...).ok().prints("kept\n")
	w.lacks("node_modules/dep")
}

func TestMountRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ mount, says string }{
		{"at = '.', tmpfs = true", "shadow the workspace"},
		{"at = '~', tmpfs = true", "shadow the workspace"},
		{"at = '/', tmpfs = true", "needs its own"},
		{"at = '/run', tmpfs = true", "needs its own"},
		{"at = '/run/paddock/x', tmpfs = true", "needs its own"},
		{"at = '/proc/x', tmpfs = true", "needs its own"},
		{"at = '/sys', tmpfs = true", "needs its own"},
		{"at = '/dev/shm/x', tmpfs = true", "needs its own"},
		{"at = '/usr', tmpfs = true", "would shadow /usr"},
		{"at = '~/.local/state/paddock/x', tmpfs = true", "own files"},
		{"at = '.git', tmpfs = true", "would shadow"},
		{"at = '.git/hooks', tmpfs = true", "would shadow"},
		{"at = '.vscode', tmpfs = true", "is guarded"},
		{"at = '.env', from = '~/data/a'", "is hidden"},
		{"at = 'hidden', tmpfs = true", "is hidden"},
		{"at = 'kept/dir', tmpfs = true", "is read-only"},
		{"at = 'link/x', tmpfs = true", "could have made"},
		{"at = 'a', tmpfs = true", "only go over a directory"},
		{"at = '/m', tmpfs = true}, {at = '/m/n', tmpfs = true", "overlaps"},
		{"at = '/certs', from = '~/data'", "would not hold"},
		{"at = '/certs/a.pem/deep', from = '~/hooks'", "would not hold"},

		{"at = '/m', from = '.'", "holds the workspace"},
		{"at = '/m', from = '.env'", "would uncover"},
		{"at = '/m', from = 'hidden/a'", "would uncover"},
		{"at = '/m', from = '~/outer'", "would uncover"},
		{"at = '/m', from = '~/.local'", "own files"},
		{"at = '/m', from = '/etc'", "would uncover"},
		{"at = '/m', from = '/proc/self'", "has its own"},
		{"at = '/m', from = 'link'", "could have made"},
		{"at = '/m', from = '~/missing'", "does not exist"},
		{"at = '/m', from = '.git', write = true", "would let the sandbox change"},
		{"at = '/m', from = '.git/hooks', write = true", "would let the sandbox change"},
		{"at = '/m', from = '.vscode', write = true", "is guarded"},
		{"at = '/m', from = 'kept/dir', write = true", "is read-only"},
		{"at = '/m', from = '~/hooks', write = true", "is guarded"},
		{"at = '/m', from = '~/other', write = true", "is guarded"},
		{"at = '/m', from = '~/mounts.toml', write = true", "next run relies on"},

		{"at = '/m'", "exactly one source"},
		{"at = '/m', tmpfs = true, volume = 'v'", "exactly one source"},
		{"at = '/m', volume = '../v'", "not a volume's name"},
		{"at = '/m', volume = 'v', size = '1MiB'", "only a tmpfs"},
		{"at = '/m', tmpfs = true, size = '0MiB'", "not a size"},
	} {
		t.Run(c.mount, func(t *testing.T) {
			w := newWorld(t, hostSide).checkout()
			for _, name := range []string{"hidden/a", "kept/dir/a", ".vscode/a", "~/data/a", "~/data/a.pem", "~/outer/in/a", "~/hooks/a", "~/.local/a"} {
				w.write(name, "x\n")
			}
			w.host("ln -s ~/data link; git config core.hooksPath ~/hooks; git init -q ~/other")
			rules := []string{"--hide", "hidden", "--hide", "~/outer/in", "--hide", "/cert*/*.pem", "--readonly", "kept"}
			w.sh("true", append(w.mounts(c.mount), rules...)...).exits(125).says(c.says)
		})
	}
}

func TestMountBesideRulesThatDoNotTouchIt(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.write("~/data/in/a", "a\n")
	w.write("vendor/a", "")
	flags := append(w.mounts("at = 'vendor', from = '~/data'", "at = '~/.cache', volume = 'cache', write = true"), "--hide", "**/*.pem", "--readonly", ".")
	w.sh("cat vendor/in/a; touch ~/.cache/a", flags...).ok().prints("a\n")
	w.write("~/data/in/key.pem", "")
	w.sh("true", flags...).exits(125).says("would not hold")
}

func TestMountShowsAGuardedPathOnlyReadOnly(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.sh("cat /git/HEAD; ! touch /git/hooks/x", w.mounts("at = '/git', from = '.git'")...).ok().shows("refs/heads/main")
	w.lacks(".git/hooks/x")
	w.sh("cat /env", append(w.mounts("at = '/env', from = '.env'"), "--unprotect", ".env")...).ok().prints("KEY=secret\n")
}

func TestMountOfARootOnlyFileIsRefused(t *testing.T) {
	w := newWorld(t, hostSide)
	if info, err := os.Stat("/etc/shadow"); os.Getuid() == 0 && err == nil && info.Mode()&0o004 == 0 {
		w.sh("true", w.mounts("at = '/m', from = '/etc/shadow'")...).exits(125).says("would uncover")
	}
	w.sh("test -s /m", w.mounts("at = '/m', from = '/etc/os-release'")...).ok()
}

func TestMountLinkIsNotFollowedByTheNextRun(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/data/a", "")
	w.write("~/private/key", "key\n")
	const first = "at = '/data', from = '~/data', write = true"
	w.sh("ln -s "+w.path("~/private")+" /data/next", w.mounts(first)...).ok()
	w.sh("cat /next/key", w.mounts("at = '/next', from = '~/data/next'", first)...).exits(125).says("could have made")
	w.sh("true", append(w.mounts(first), "--read", "~/data/next")...).exits(125).says("could have made")
	w.sh("cat /next/key", w.mounts("at = '/next', from = '~/private'", first)...).ok().prints("key\n")
}

func TestMountBringsNoSocketAlong(t *testing.T) {
	w := newWorld(t)
	w.need("python3")
	w.write("~/data/a", "")
	listener, err := net.Listen("unix", w.path("~/data/s"))
	must(t, err)
	defer listener.Close()
	const connect = "python3 -c 'import socket,sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' "
	w.host(connect + "~/data/s")
	r := w.sh(connect+"/data/s", w.mounts("at = '/data', from = '~/data'")...).exits(1)
	// A VM's kernel knows of no listener there.
	if !w.on("vm") || !strings.Contains(r.stderr, "Connection refused") {
		r.says("Permission denied")
	}
}

func TestMountIsReportedAndNeedsTrust(t *testing.T) {
	w := newWorld(t, hostSide)
	file := w.write("~/data/a", "a\n")
	w.write("paddock.toml", "[[mounts]]\nat = '/data'\nfrom = '~/data'\nnoexec = true\n")
	w.sh("cat /data/a").fails().says("mounts")
	w.invoke("trust").ok()
	w.sh(`cat /data/a; echo "$PADDOCK_POLICY_JSON"`).ok().shows("a\n", `"mounts":[{"at":"/data","kind":"host","write":false,"noexec":true}]`)
	w.invoke("policy", "show").ok().shows("~/data at /data (read-only, noexec)")
	if answers := w.explanation(file, nil); !answers[0].Allowed || answers[1].Allowed || !strings.Contains(answers[0].Reason, "/data/a") {
		t.Errorf("got %+v", answers)
	}
	w.invoke("explain", "/data/a").ok().shows("a mount in its place")
}
