package conformance

import (
	"fmt"
	"strings"
	"testing"
)

// startAgent runs a real ssh-agent that holds the keys ~/.ssh/work and ~/.ssh/other.
func (w *world) startAgent() {
	w.t.Helper()
	w.need("git", "ssh", "ssh-keygen", "ssh-agent", "ssh-add")
	socket := w.root + "/agent"
	w.launch(w.command("/bin/sh", "-c", "exec ssh-agent -D -a "+socket))
	w.setenv("SSH_AUTH_SOCK", socket)
	eventually(w.t, "ssh-agent answers", func() bool { return w.hostStatus("ssh-add -l").status == 1 })
	w.host("mkdir -p ~/.ssh")
	w.keygen("-t ed25519 -N '' -C other@laptop -f other", "-t ed25519 -N '' -C work@laptop -f work")
	w.host("ssh-add -q ~/.ssh/other ~/.ssh/work")
}

// keygen runs ssh-keygen in ~/.ssh. It wants an account, which a sandbox supplies.
func (w *world) keygen(calls ...string) string {
	w.t.Helper()
	return w.sh("cd ~/.ssh && ssh-keygen -q "+strings.Join(calls, " && ssh-keygen -q "), "--write", "~/.ssh").ok().stdout
}

// signature checks git's verdict on the last commit, on the host if the user has
// an account there.
func (w *world) signature(want string) {
	w.t.Helper()
	const verify = "git -c gpg.ssh.allowedSignersFile=signers log -1 --format=%G?"
	if w.hostStatus("id -un").status == 0 {
		w.hostStatus(verify).ok().prints(want + "\n")
	} else {
		w.sh(verify).ok().prints(want + "\n")
	}
}

func (w *world) fingerprint(key string) string {
	return strings.Fields(w.keygen("-lf " + key + ".pub"))[1]
}

// startForge runs an sshd that takes both keys, and says which one logged in. The
// alias forge leads to it.
func (w *world) startForge() (port string) {
	w.t.Helper()
	w.need("/usr/sbin/sshd")
	daemon, port := w.startDaemon(fmt.Sprintf(`set -e; git init -q --bare /tmp/repo.git
		printf 'environment="KEY=%%s" %%s\n' work %q other %q > keys
		ssh-keygen -q -t ed25519 -N '' -f host; echo $(id -un) $(cat host.pub)
		exec /usr/sbin/sshd -De -f /dev/null -p $PORT -h $PWD/host -o PidFile=none -o StrictModes=no \
			-o PermitUserEnvironment=yes -o AuthorizedKeysFile=$PWD/keys`,
		strings.TrimSpace(w.host("cat ~/.ssh/work.pub")), strings.TrimSpace(w.host("cat ~/.ssh/other.pub"))))
	user, hostKey, _ := strings.Cut(daemon.expect("Server listening").expect("\n").stdout.String(), " ")
	w.write("~/.ssh/known_hosts", "[a.test]:"+port+" "+hostKey)
	w.keygen("-H -f known_hosts")
	w.write("~/.ssh/config", "Include conf.d/*\r\nMatch exec \"touch ran\"\r\n  Port 1\r\n"+
		"Host *\r\n  ControlPath ~/.ssh/mux\r\n  SetEnv TOKEN=sesame\r\n  HostName a.test\r\n  Port "+port+"\r\n  User "+user+"\r\n")
	w.write("~/.ssh/conf.d/forge", "Host forge\n  ProxyCommand false\n  IdentityFile ~/.ssh/work\n  IdentitiesOnly yes\n")
	return port
}

func TestGitSSHPushesWithANamedKey(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.startAgent()
	port := w.startForge()
	flags := toSite("-p", "git-ssh", "--env=URL=forge:/tmp/repo.git")
	w.sh("cd /tmp; "+cloneAndPush, flags...).exits(128).says("Permission denied", "--ssh-key", w.fingerprint("work")+" work@laptop")
	w.sh("cd /tmp; "+cloneAndPush, append(flags, "--ssh-key", "work@laptop")...).ok().prints("text\n").omits("paddock:")

	// An alias allows nothing, and chooses among the named keys.
	w.sh("ssh forge true", "-p", "git-ssh", "--ssh-key", "work@laptop").fails().says("paddock: denied a.test:" + port)
	w.sh("ssh forge printenv KEY; ssh another printenv KEY", append(flags, "--ssh-key", "work@laptop", "--ssh-key", "other@laptop")...).
		ok().prints("work\nother\n")
	w.sh("cat ~/.ssh/* /run/paddock/ssh-*", flags...).shows("Host forge").omits("PRIVATE", "sesame", "ProxyCommand", "ControlPath", "exec")
	w.lacks("ran")
}

func TestGitSSHAcceptsNewHostsPrivately(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.startAgent()
	w.startForge()
	w.write("~/.ssh/known_hosts", "# none\n")
	flags := toSite("-p", "git-ssh", "--ssh-key", "work@laptop")
	w.sh("ssh forge true", flags...).fails().says("Host key verification failed")
	w.sh("ssh -o StrictHostKeyChecking=accept-new forge true && ! echo x >> /run/paddock/known_hosts", flags...).ok()
	w.sh("ssh forge true", flags...).ok().silent()
	w.holds("~/.ssh/known_hosts", "# none\n")
}

func TestGitSSHOffersOnlyNamedKeys(t *testing.T) {
	w := newWorld(t, hostSide)
	w.startAgent()
	w.host("cp ~/.ssh/*.pub .")
	for _, name := range []string{"work@laptop", w.fingerprint("work"), "~/.ssh/work.pub", w.path("~/.ssh/work")} {
		w.sh("ssh-add -l && ssh-add -T work.pub && ! ssh-add -T other.pub", "--ssh-key", name).ok().shows("work@laptop").omits("other@laptop")
	}
	w.sh("ssh-add -T other.pub", "--ssh-key", "other@laptop").ok()

	before := w.host("ssh-add -l")
	w.write("askpass", "#!/bin/sh\necho password\n")
	changes := []string{
		"ssh-add new", "ssh-add -d work.pub", "ssh-add -D", "SSH_ASKPASS_REQUIRE=force SSH_ASKPASS=./askpass ssh-add -x",
	}
	w.sh("ssh-keygen -q -t ed25519 -N '' -C work@laptop -f new").ok()
	for _, change := range changes {
		w.sh(change, "--ssh-key", "work@laptop").fails()
	}
	w.hostStatus("ssh-add -l").prints(before)

	w.sh("ssh-add -l", "--ssh-key", "typo").fails().says("names no key", "other@laptop")
	w.sh("true", "--ssh-key", "~/.ssh/typo.pub").exits(125).says("does not exist")
	w.sh("true", "--ssh-key", "work.pub").exits(125).says("a sandbox could have written")
	w.sh("true", "--ssh-key", "work@laptop", "--socket", "$SSH_AUTH_SOCK").exits(125).says("whole of ssh-agent")
	w.host("ssh-add -q new")
	w.sh("true", "--ssh-key", "work@laptop").exits(125).says("several keys")
	for _, change := range changes {
		w.host(change)
	}
}

func TestGitSSHOffersAKeysCertificate(t *testing.T) {
	w := newWorld(t, hostSide)
	w.startAgent()
	for _, kind := range []string{"ed25519", "ecdsa", "rsa -b 2048"} {
		w.keygen("-N '' -f key -t "+kind, "-s other -I id key.pub")
		w.host("cd ~/.ssh; ssh-add -q key; rm key")
		w.sh("ssh-add -l | wc -l; ssh-add -l", "--ssh-key", "~/.ssh/key.pub").ok().shows("2\n", "-CERT)")
	}
}

func TestGitSSHSignsCommits(t *testing.T) {
	const commit, unsigned = "git commit -q --allow-empty -m one", "its commits are unsigned"
	for _, scope := range []string{"--global", "--local"} {
		t.Run(scope, func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.startAgent()
			w.host(`git init -q; echo "test@example.com $(cat ~/.ssh/work.pub)" > signers; git config ` + scope + ` commit.gpgsign yes`)
			w.sh(commit).ok().says(unsigned, "--gpg-sign")
			w.signature("N")

			w.host("git config " + scope + " gpg.format ssh")
			for _, key := range []string{"~/.ssh/work.pub", "~/.ssh/work", `"key::$(cat ~/.ssh/work.pub)"`} {
				w.host("git config " + scope + " user.signingkey " + key)
				w.sh(commit, "--ssh-key", "other@laptop").ok().says(unsigned, "--ssh-key "+w.fingerprint("work"))
				w.signature("N")
				w.sh(commit, "--ssh-key", "work@laptop").ok().silent()
				w.signature("G")
			}
			w.host("git config " + scope + " commit.gpgsign false")
			w.sh(commit).ok().silent()
		})
	}
}

func TestGitSSHIgnoresAConfigThatASandboxCouldWrite(t *testing.T) {
	w := newWorld(t, hostSide)
	w.need("ssh")
	w.write("~/.ssh/config", "Include ~/project/hosts ~/hosts\n")
	w.write("hosts", "Host one\nPort 1001\n")
	w.write("~/hosts", "Host one\nPort 1002\n")
	w.sh("ssh -TG one", "-p", "git-ssh").ok().shows("port 1002\n").says("project/hosts is not used")
	w.sh("ssh -TG one", "-p", "git-ssh", "--hide", "~/hosts").ok().shows("port 22\n")
}
