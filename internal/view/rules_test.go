package view

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/plan"
)

func TestRules(t *testing.T) {
	h := newHost(t)
	h.touch("~/notes/a", "~/notes/out/b", "~/notes/diary", "~/vault/open/c", "~/frozen/part/d", "~/data[1]/e", "~/data1/e",
		"docs/f", "deploy/g", "certs/a.pem", "certs/a.txt", "deep/er/x.key")
	h.setenv("DATA=" + h.path("~/data[1]"))
	h.policy(`[files]
read = ["~/notes", "docs", "~/vault/open", "${DATA}/*"]
write = ["~/notes/out", "~/frozen/part"]
readonly = ["deploy", "~/frozen"]
hide = ["~/notes/diary", "~/vault", "certs/*.pem", "**/*.key"]`)
	v := h.build()
	h.expect(v, write, "~/notes/out/b", "docs/f", "certs/a.txt")
	h.expect(v, read, "~/notes/a", "deploy/g", "~/frozen/part/d", "~/data[1]/e")
	h.expect(v, none, "~/notes/diary", "~/vault/open/c", "certs/a.pem", "deep/er/x.key", "~/data1/e")
}

func TestRefusedRules(t *testing.T) {
	for rule, want := range map[string]string{
		`files.read = ["~/typo"]`:                 "does not exist",
		`files.write = ["*.typo"]`:                "nothing matches",
		`files.hide = ["$UNSET/x"]`:               "UNSET is not set",
		`files.hide = [".."]`:                     "the workspace",
		`files.hide = ["/dev/null"]`:              "its own",
		`files.read = ["/"]`:                      "its own",
		`files.read = ["/dev/null"]`:              "its own",
		`files.read = ["~/.local/state/paddock"]`: "Paddock's own",
		`env.files = ["typo"]`:                    "does not exist",
		`env.files = ["."]`:                       "not a regular file",
		`network.sockets = ["file"]`:              "not a socket",
		`network.ca_files = ["file"]`:             "no PEM certificate",
	} {
		t.Run(rule, func(t *testing.T) {
			h := newHost(t)
			h.touch("file")
			h.build()
			h.policy(rule)
			h.refuses(want, "team.toml:1")
		})
	}
}

func TestRulesThatMatchNothingAreNoticed(t *testing.T) {
	h := newHost(t)
	h.touch("here")
	h.policy(`files.hide = ["here", "later", "*.pem"]`)
	h.build()
	if h.noticed("here") || !h.noticed("later") || !h.noticed("*.pem") {
		t.Errorf("notices: %q", h.notices)
	}
}

func TestDecoysDoNotSwitchOffHide(t *testing.T) {
	h := newHost(t)
	h.touch("a.pem", "*.pem", "b", "$SECRET")
	h.setenv("SECRET=" + h.path("b"))
	h.policy(`files.hide = ["*.pem", "$SECRET"]`)
	h.expect(h.build(), none, "a.pem", "b")
}

func TestGrantOfHomeKeepsOwnFilesHidden(t *testing.T) {
	for key, access := range map[string]string{"read": read, "write": write} {
		h := newHost(t)
		h.policy("files." + key + ` = ["~"]`)
		v := h.build()
		h.expect(v, access, "~/notes")
		h.expect(v, write, "main.go")
		h.expect(v, none, "~/.config/paddock/config.toml", "~/.local/state/paddock/v1", "~/.cache/paddock/x")
	}
}

func TestPlantedLinks(t *testing.T) {
	for _, key := range []string{"files.read", "files.write", "env.files"} {
		h := newHost(t)
		h.write("~/.ssh/id", "KEY=secret")
		h.write("inside", "KEY=value")
		h.link("out", "~/.ssh/id")
		h.link("in", "inside")
		h.link("~/own", "~/.ssh/id")
		h.policy(key + ` = ["in", "~/own"]`)
		h.build()
		h.policy(key + ` = ["out"]`)
		h.refuses("could have made")

		// The link is no better for being in the workspace of an earlier run.
		h.touch("~/second/x")
		h.config.Workspace = h.path("~/second")
		h.policy(fmt.Sprintf("%s = [%q]", key, h.path("out")))
		h.refuses("could have made")
	}
}

func TestEnvFileCannotLinkToHiddenFile(t *testing.T) {
	h := newHost(t)
	h.write(".env", "KEY=secret")
	h.link("test.vars", ".env")
	h.policy(`env.files = [".env"]`)
	expectEnv(t, h.build(), map[string]string{"KEY": "secret"})
	h.policy(`env.files = ["test.vars"]`)
	h.refuses("hidden file")
}

func TestSockets(t *testing.T) {
	h := newHost(t)
	t.Chdir(h.home) // a socket's address is too short for the whole path
	listener, err := net.Listen("unix", "agent")
	must(t, err)
	defer func() { _ = listener.Close() }()
	h.setenv("AGENT=" + h.path("~/agent"))
	h.policy(`network.sockets = ["$AGENT"]`)
	v := h.build()
	want := Socket{Host: h.path("~/agent"), Inside: "/run/paddock/sockets/0"}
	if link := mountAt(v, want.Host); len(v.Sockets) != 1 || v.Sockets[0] != want || link.Kind != plan.Symlink || link.Source != want.Inside {
		t.Errorf("sockets %+v, link %+v", v.Sockets, link)
	}
	expectEnv(t, v, map[string]string{"AGENT": want.Inside})

	h.policy(`files.read = ["$AGENT"]`)
	h.refuses("network.sockets")
	must(t, os.Symlink(want.Host, h.path("planted")))
	h.policy(`network.sockets = ["planted"]`)
	h.refuses("could have made")
}

func TestThousandsOfRules(t *testing.T) {
	h := newHost(t)
	var rules []string
	for i := range 2000 {
		name := fmt.Sprintf("~/many/%d", i)
		h.touch(name)
		rules = append(rules, `"`+name+`"`)
	}
	h.policy("files.read = [" + strings.Join(rules, ",") + "]\nnetwork.allow = [\"a.test\"]")
	v := h.build()
	h.expect(v, read, "~/many/0", "~/many/1999")
	if d := parseDescription(t, v); !d.Truncated || len(d.Network.Allow) != 1 {
		t.Errorf("truncated %v, allow %q", d.Truncated, d.Network.Allow)
	}
}
