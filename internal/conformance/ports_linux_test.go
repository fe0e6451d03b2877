package conformance

import (
	"net"
	"strings"
	"testing"
)

func TestPortsPublish(t *testing.T) {
	for _, inside := range []string{"127.0.0.1", "[::1]", "0.0.0.0"} {
		t.Run(inside, func(t *testing.T) {
			w := newWorld(t, anyShare)
			port, unpublished := unusedPort(), unusedPort()
			p := w.start("probe net-serve "+inside+":80 | sed -u s/^/web-/ & probe net-serve :"+unpublished+" | sed -u s/^/other-/ &"+
				"read go; probe net-get http://localhost", "--publish", port+":80", "--network", "none")
			p.expect("web-listening").expect("other-listening")
			get := "probe net-get http://127.0.0.1:"
			w.hostStatus(get + port).ok().prints("from inside\n")
			w.hostStatus(get + unpublished).fails().says("refused")
			w.hostStatus("probe net-get http://" + privateAddress + ":" + port).fails().says("refused")
			p.send("\n").wait().ok().shows("from inside\n")
			w.hostStatus(get + port).fails().says("refused")
		})
	}
}

func TestPortsPublishInUse(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.sh("touch ran", "--publish", s.port).exits(125).says("cannot publish "+s.at("127.0.0.1"), "already in use", "--publish PORT:")
	w.lacks("ran")
	w.sh("touch ran", "--publish", privateAddress+":"+s.port+":80").ok()
}

func TestPortsOfTheHost(t *testing.T) {
	for _, host := range []string{"localhost", "127.0.0.1"} {
		t.Run(host, func(t *testing.T) {
			w := newWorld(t, detail)
			s, other := w.serveTCP("127.0.0.1", greetClient), w.serveTCP("127.0.0.1", greetClient)
			talk := "probe net-talk tcp '" + s.at(host) + "'"
			w.sh(talk, "--network", "open", "--host-port", other.port).fails().says("refused", "--host-port "+s.port)
			w.sh(talk + " 2> /dev/null; true").ok().silent()
			w.saw(s, 0)
			w.sh(talk+"; probe net-talk tcp '"+s.at("::1")+"'", "--network", "none", "--host-port", s.port).ok().prints("hello\nhello\n").silent()
		})
	}
}

func TestPortsSocketByPath(t *testing.T) {
	for _, name := range []string{"~/service.sock", "../../service.sock"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail)
			listener, err := net.Listen("unix", w.path(name))
			must(t, err)
			defer listener.Close()
			s := &netServer{}
			go s.accept(listener, echoClient)
			talk := "echo hello | probe net-talk unix " + w.path(name)
			w.sh(talk).fails()
			w.saw(s, 0)
			w.sh(talk, "--socket", name).ok().prints("hello\n").silent()
		})
	}
}

func TestPortsSSHAgent(t *testing.T) {
	w := newWorld(t, detail)
	w.need("ssh-agent", "ssh-add", "ssh-keygen")
	socket := w.root + "/agent.sock"
	w.launch(w.command("/bin/sh", "-c", "exec ssh-agent -D -a "+socket)).expect("Agent pid")
	const relay = "--socket=$SSH_AUTH_SOCK"
	w.sh("true", relay).exits(125).says("SSH_AUTH_SOCK")
	w.setenv("SSH_AUTH_SOCK", socket)
	key := w.sh("cd /tmp; ssh-keygen -q -t ed25519 -N '' -f key && ssh-add -q key && cat key.pub", relay).ok().stdout
	w.sh("ssh-add -L", "--env", "SSH_AUTH_SOCK").fails().omits(strings.TrimSpace(key))
	w.sh("ssh-add -L", relay).ok().prints(key)
}
