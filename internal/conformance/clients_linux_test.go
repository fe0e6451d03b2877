package conformance

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestClientsNeedNoProxySetting(t *testing.T) {
	for program, script := range map[string]string{
		"curl":  `curl -fsS "$URL"`,
		"probe": `probe net-get "$URL"`,
		"node":  `node -e 'fetch(process.env.URL).then(r => r.text()).then(console.log)'`,
		"python3": `python3 -c '
import os, socket, ssl
conn = socket.create_connection(("a.test", int(os.environ["URL"].split(":")[2])))
conn = ssl.create_default_context().wrap_socket(conn, server_hostname="a.test")
conn.sendall(b"GET / HTTP/1.0\r\n\r\n")
print(conn.makefile().read())'`,
		"java": `echo 'class Get { public static void main(String[] args) throws Exception {
			new java.net.URI(args[0]).toURL().openStream().transferTo(System.out); } }' > Get.java
			java -XX:TieredStopAtLevel=1 Get.java "$URL"`,
	} {
		t.Run(program, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			w.need(program)
			certificate, trust := w.certify()
			s := w.serveWeb(helloPage, certificate)
			url := "--env=URL=https://" + s.at("a.test")
			w.sh(script, trust, url, "--pin", "a.test=127.0.0.1").fails().says("paddock: denied " + s.at("a.test"))
			w.saw(s, 0)
			w.sh("! env | grep -i ^[a-z]*_proxy= && "+script, toSite(trust, url)...).ok().shows("hello HTTP/").omits("paddock:")
		})
	}
}

const cloneAndPush = `set -e; git clone -q "$URL" one; cd one; echo text > file; git add file; git commit -qm first
	git push -q origin HEAD:main; git clone -q -b main "$URL" ../two; cat ../two/file`

func TestClientsGitOverHTTPS(t *testing.T) {
	w := newWorld(t, detail)
	w.need("git")
	w.host("git init -q --bare ~/served/repo.git")
	backend := &cgi.Handler{
		Path: strings.TrimSpace(w.host("git --exec-path")) + "/git-http-backend",
		Env:  []string{"GIT_PROJECT_ROOT=" + w.path("~/served"), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
	}
	certificate, trust := w.certify()
	s := w.serveWeb(backend.ServeHTTP, certificate)
	url := "--env=URL=https://" + s.at("a.test") + "/repo.git"
	w.sh("cd /tmp; "+cloneAndPush, toSite(url)...).exits(128).says("certificate")
	w.saw(s, 0)
	w.sh("cd /tmp; "+cloneAndPush, toSite(url, trust)...).ok().prints("text\n")
	w.hostStatus("git -C ~/served/repo.git show main:file").ok().prints("text\n")
}

func TestClientsGitOverSSH(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.need("git", "ssh", "ssh-keygen", "/usr/sbin/sshd")
	w.sh("ssh-keygen -q -t ed25519 -N '' -f key").ok()
	daemon, port := w.startDaemon(fmt.Sprintf(`set -e; git init -q --bare /tmp/repo.git; echo %q > keys; id -un
		ssh-keygen -q -t ed25519 -N '' -f host
		exec /usr/sbin/sshd -De -f /dev/null -p $PORT -h $PWD/host -o PidFile=none -o StrictModes=no -o AuthorizedKeysFile=$PWD/keys`,
		strings.TrimSpace(w.host("cat key.pub"))))
	user := strings.TrimSpace(daemon.expect("Server listening").expect("\n").stdout.String())
	url := "--env=URL=ssh://" + user + "@a.test:" + port + "/tmp/repo.git"
	ssh := "--env=GIT_SSH_COMMAND=ssh -o BatchMode=yes -o StrictHostKeyChecking=accept-new -i " + w.path("key")
	w.sh("cd /tmp; "+cloneAndPush, url, ssh).exits(128).says("paddock: denied a.test:" + port)
	w.sh("cd /tmp; "+cloneAndPush, toSite(url, ssh)...).ok().prints("text\n")
}

func TestClientsPostgreSQL(t *testing.T) {
	w := newWorld(t, outside)
	w.need("psql")
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if len(servers) == 0 {
		t.Skip("needs postgres")
	}
	daemon, port := w.startDaemon("PATH=" + filepath.Dir(servers[0]) + `:$PATH
		initdb --no-sync --no-locale -A trust -U test /tmp/db > /dev/null && exec postgres -D /tmp/db -F -k /tmp -p $PORT`)
	daemon.expect("ready to accept connections")
	query := "psql -XAt -U test -d postgres -c 'select 6 * 7' -p " + port + " -h "
	w.sh(query + "a.test").fails().says("paddock: denied a.test:" + port)
	w.sh(query+"a.test", toSite()...).ok().prints("42\n")
	w.sh(query + "localhost").fails().says("--host-port " + port)
	w.sh(query+"localhost", "--host-port", port).ok().prints("42\n")
}

func TestClientsNpmInstall(t *testing.T) {
	w := newWorld(t, outside)
	w.need("npm", "node", "tar")
	w.write("~/package/package.json", `{"name": "tiny", "version": "1.0.0"}`)
	w.write("~/package/index.js", "module.exports = 42\n")
	w.host("cd; tar czf tiny.tgz package")
	tarball, err := os.ReadFile(w.path("~/tiny.tgz"))
	must(t, err)
	certificate, trust := w.certify()
	s := w.serveWeb(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tiny.tgz" {
			_, _ = out.Write(tarball)
			return
		}
		_, _ = fmt.Fprintf(out, `{"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "tiny", "version": "1.0.0", "dist": {"tarball": "https://%s/tiny.tgz"}}}}`, r.Host)
	}, certificate)
	w.write("package.json", `{"dependencies": {"tiny": "1"}}`)
	w.write(".npmrc", "audit=false\nfund=false\nupdate-notifier=false\nfetch-retries=0\nregistry=https://"+s.at("a.test"))
	// A cafile in the machine's own npmrc would replace every other root.
	w.sh("npm install --globalconfig /dev/null", toSite(trust)...).ok().omits("paddock:")
	w.holds("node_modules/tiny/index.js", "module.exports = 42\n")
}
