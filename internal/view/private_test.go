package view

import (
	"os"
	"slices"
	"testing"
)

func TestHiddenNamesRulesAndSecretFiles(t *testing.T) {
	h := newHost(t)
	h.touch("a.pem", "~/token", "vault/key")
	h.link("secrets", "vault")
	h.policy("files.hide = ['*.pem', 'secrets', 'missing']\n[[secrets]]\nenv = 'T'\nfrom = 'file:~/token'\nhosts = ['a.test']")
	got, err := Hidden(h.config.Policy, h.config.Workspace, h.config.Environ)
	must(t, err)
	want := []string{h.path("a.pem"), h.path("missing"), h.path("secrets"), h.path("vault"), h.path("~/token")}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := os.Lstat(h.path("~/.local")); err == nil {
		t.Error("it made a state directory")
	}
}

func TestLastingSandboxAlwaysHasAnAuthority(t *testing.T) {
	h := newHost(t)
	for _, h.config.Lasting = range []bool{false, true} {
		if v := h.build(); (v.Authority != nil) != h.config.Lasting {
			t.Errorf("lasting is %v, and the authority %v", h.config.Lasting, v.Authority)
		}
	}
}

func TestPrivateModeNeverFallsBackToTheCheckout(t *testing.T) {
	h := newHost(t)
	h.policy("workspace.mode = 'git'")
	h.refuses("no private workspace")
	h.touch("~/elsewhere/a", "~/.local/state/paddock/clone/a")
	h.config.Private = Private{Source: h.path("~/elsewhere"), Path: h.workspace}
	h.refuses("not a directory in Paddock's state")
	h.config.Private.Source = h.path("~/.local/state/paddock/clone")
	if mount := mountAt(h.build(), h.workspace); mount.Source != h.config.Private.Source {
		t.Errorf("got %+v", mount)
	}
}
