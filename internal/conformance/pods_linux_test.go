package conformance

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/kubetest"
	"github.com/paddock/paddock/internal/tools/spec"
)

// These hold a Pod to what other tests show only with a direct workspace, or with many starts.

func TestPodRefusesWhatItCannotEnforce(t *testing.T) {
	w := podWorld(t, ownPod).ownNamespace(false)
	notes := w.write("~/notes/file", "")
	for says, flags := range map[string][]string{
		"direct workspace": {"--workspace", "direct"},
		"files.read":       {"--read", notes},
		"files.write":      {"--write", w.path("~/notes")},
		"limits.pids":      {"--pids", "100"},
		"needs an image":   {"--image", "host"},
		"mounts":           w.mounts("at = '/small', tmpfs = true, size = '1M'"),
	} {
		w.sh("true", flags...).exits(125).says(says)
	}
	if events := w.kubectl("", "get", "pods,events", "--output=name"); events != "" {
		t.Errorf("a Pod was made:\n%s", events)
	}
}

func TestPodRunsCommands(t *testing.T) {
	w := podWorld(t, sharesPod)
	w.sh("exit 42").exits(42)
	w.sh("kill -KILL $$").exits(128 + 9)
	w.run("--", "no-such-command").exits(127).says("command not found")
	w.sh("echo kept >/tmp/file; sleep 999 & echo $! >/tmp/pid").ok()
	w.sh("kill -0 $(cat /tmp/pid) && cat /tmp/file").ok().prints("kept\n")
	w.hostStatus("paddock exec box -- yes | head -1").ok().prints("y\n")
	w.setenv("PASSED", "yes")
	w.cli("exec", "box", "-C", "/tmp", "--env", "PASSED", "--", "sh", "-c", "echo $PWD $PASSED").ok().prints("/tmp yes\n")
	w.sh("env; ls -A ~ . /run /var/run/secrets; cat /proc/self/mountinfo").shows("PADDOCK_NAME=box").omits("KUBERNETES_", "PASSED", "serviceaccount")

	data := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	cmd := w.sandboxed("--", "cat")
	cmd.Stdin = bytes.NewReader(data)
	r := w.finish(cmd).ok()
	r.check(r.stdout == string(data), "want the same bytes")

	w.write("~/tree/a b/é\xff\n", "\x00\xff\r\n")
	w.host("cd ~/tree; ln -s ../missing link; mkdir empty; head -c 300000 /dev/urandom >big; chmod 600 big")
	const describe = `find . -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort`
	w.cli("cp", w.path("~/tree"), "box:/tmp").ok().silent()
	w.sh("cd /tmp/tree; " + describe).ok().prints(w.host("cd ~/tree; " + describe))
	w.cli("cp", "box:/tmp/tree", w.path("~/back")).ok()
	w.hostStatus("cd ~/back; " + describe).prints(w.host("cd ~/tree; " + describe))
}

func TestPodHasTerminals(t *testing.T) {
	w := podWorld(t, sharesPod)
	s, server, _ := w.asking()
	w.write("size", "#!/bin/sh\ntrap 'echo now $(stty size)' WINCH; echo first $(stty size) $(tty)\nwhile :; do sleep 0.2; done\n")
	s.enter("paddock exec box -- ./size").await("first 40 100 /dev/pts/")
	s.resize(90, 30).await("now 30 90")
	s.keys("C-c").idle().enter("echo status=$?").await("status=130")

	s.enter("paddock exec box -- ./talk b.test").answer("b.test", "o").await("b.test says hello").idle()
	w.saw(server, 1)
	s.enter("paddock exec box -- sh -c 'echo $((6 * 7)); read x; echo got $x'").await("42\n").keys("C-z").await("Stopped").idle()
	s.enter("clear; fg").clears("Stopped").await("read x").enter("it").await("got it").idle()
}

func TestPodHasTheFileTools(t *testing.T) {
	w := podWorld(t, sharesPod)
	b := w.toolbox()
	b.call("write", toolArgs{"file_path": "sub/notes", "content": "one\ntwo\n"}).is(spec.Success)
	b.call("edit", toolArgs{"file_path": "sub/notes", "old_string": "two", "new_string": "three"}).is(spec.Success)
	b.bash("cat sub/notes").prints("one\nthree\n")
	b.call("grep", toolArgs{"pattern": "thr.e"}).is(spec.Success, "sub/notes")
	r := b.call("write", toolArgs{"file_path": "/usr/new", "content": ""})
	r.check(r.State != spec.Success && strings.Contains(r.Text, "read-only"), "a refusal")

	// What is cut is saved by the host side, and must reach the Pod.
	r = b.call("bash", toolArgs{"command": "seq 5000", "max_output_chars": 100})
	b.call("read", toolArgs{"file_path": r.OutputFile, "offset": 2500, "limit": 1}).is(spec.Success, "2500")
	b.bash("rm "+r.OutputFile).is(spec.ExitNonzero, "Read-only")
}

func TestPodHasNoOtherWayOut(t *testing.T) {
	w := podWorld(t, sharesPod)
	s := w.serveTCP("127.0.0.1", greetClient)
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer packets.Close()
	port := packets.LocalAddr().(*net.UDPAddr).Port

	w.reach(s.at(kubetest.HostAddress)).omits("hello")
	w.sh(fmt.Sprintf("probe net-drop udp %s:%d", kubetest.HostAddress, port)).ok()
	w.sh("ip link set eth0 up").fails()
	w.saw(s, 0)
	w.reach(s.at("a.test")).ok().prints("hello\n")

	// The controls. Datagrams queue in order, so one that had left would come first.
	out, err := kubetest.Use(t).Shell(fmt.Sprintf("bash -c 'cat </dev/tcp/%s/%s; echo control >/dev/udp/%[1]s/%[3]d'", kubetest.HostAddress, s.port, port))
	must(t, err)
	first := make([]byte, 512)
	size, _, err := packets.ReadFrom(first)
	if out != "hello\n" || string(first[:size]) != "control\n" {
		t.Fatalf("the node got %q, and the server first got %q (%v)", out, first[:size], err)
	}
}

func TestPodKeepsSecretsAndLimits(t *testing.T) {
	w := podWorld(t, ownPod).ownNamespace(false).checkout()
	s := w.newSecretSite(nil)
	w.up("box", s.flags(secretFrom("env:REAL"), "--workspace", "git", "--cpus", "0.75", "--memory", "256MiB", "--disk", diskLimit)...).ok()

	// A server of HTTP/2 waits ten seconds for a first frame, and curl may take longer here.
	w.in("box", curlWithKey+`--http1.1 "$URL"; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null
		find /run/paddock /tmp ~ -type f ! -perm -u+x -exec cat {} +; true`).ok().shows("Bearer ****", "KEY=ghp_paddock").omits(secretValue, "PRIVATE KEY")
	s.received("Bearer " + secretValue)
	pod := strings.TrimSpace(w.kubectl("", "get", "pods", "--output=name"))
	for _, seen := range []string{w.kubectl("", "get", pod, "--output=json"), w.kubectl("", "logs", pod, "--all-containers")} {
		if strings.Contains(seen, "ghp_") || strings.Contains(seen, "a.test") {
			t.Errorf("the cluster has learnt of the sandbox's work:\n%s", seen)
		}
	}

	w.in("box", "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/memory.max; echo max >/sys/fs/cgroup/memory.max").fails().prints("75000 100000\n268435456\n")
	w.in("box", fill+" >/tmp/big; du -m /tmp/big; rm /tmp/big").shows("8\t").says("No space left")
	w.in("box", "echo home >~/note; echo work >note; "+fill+" >~/big"+thenWait).exits(125).says("disk limit").omits("survived\n")
	w.awaitState("box", "stopped")

	w.cli("up", "box").ok()
	w.in("box", "cat ~/note note; rm ~/big; probe hog 50").ok().prints("home\nwork\ntook it all\n")
	w.in("box", "exec "+hog).prints("").says("out of memory", "memory limit of 256MiB")
	w.cli("stop", "box")
	eventually(t, "no Pod is left", func() bool { return w.kubectl("", "get", "pods,leases", "--output=name") == "" })
}

func TestRestrictedPodGoesThroughTheProxy(t *testing.T) {
	w := podWorld(t, ownPod).ownNamespace(true)
	config := w.configurePods(map[string]any{"network": "proxy", "probe_address": kubetest.ServiceAddress + ":443"})
	w.kubectl("", "label", "namespace", config["namespace"].(string), "pod-security.kubernetes.io/enforce=restricted")
	w.kubectl(`{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "sandboxes"},
		"spec": {"podSelector": {"matchLabels": {"paddock.role": "sandbox"}}, "policyTypes": ["Ingress", "Egress"]}}`, "create", "--validate=false", "--filename=-")
	site, port := w.serveWeb(helloPage), unusedPort()
	w.up("box", toSite("--pin", "b.test=127.0.0.1", "--image", kubetest.BusyboxImage, "--publish", port+":80")...).ok()

	w.in("box", "wget -qO- http://"+site.at("b.test")).fails().says("denied " + site.at("b.test"))
	w.in("box", `printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 3 `+kubetest.HostAddress+" "+site.port).fails().says("timed out")
	w.saw(site, 0)
	w.in("box", "wget -qO- http://"+site.at("a.test")).ok().prints("hello HTTP/1.1\n")

	w.in("box", "echo from inside >index.html; httpd -p 80").ok()
	w.hostStatus("probe net-get http://127.0.0.1:" + port).ok().prints("from inside\n")
	w.in("box", `grep -hE '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status /proc/1/task/*/status | sort -u; unshare -U true`).fails().
		prints("CapBnd:\t0000000000000000\nCapEff:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2\n").says("not permitted")
}
