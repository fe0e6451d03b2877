package view

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

func (h *host) buildWith(settings ...string) *View {
	h.t.Helper()
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		must(h.t, h.config.Policy.Set(key, value, policy.Origin{Source: "test"}))
	}
	v, err := Build(h.config)
	must(h.t, err)
	h.t.Cleanup(v.Close)
	return v
}

func TestImageTakesThePlaceOfTheHostsSystem(t *testing.T) {
	for image, hosts := range map[string]bool{"busybox": false, policy.HostImage: true} {
		h := newHost(t)
		h.touch("~/tools/bin/tool")
		h.setPath("~/tools/bin", "/usr/bin")
		h.setenv("LANG=de_DE.UTF-8")
		v := h.buildWith("backend=container", "image="+image)
		for _, path := range []string{"/usr/bin", "/etc", h.path("~/tools/bin/tool")} {
			if v.Shows(path) != hosts {
				t.Errorf("with the image %s, %s is shown: %v", image, path, !hosts)
			}
		}
		hasPath := slices.ContainsFunc(v.Env, func(entry string) bool { return strings.HasPrefix(entry, "PATH=") })
		if hasPath != hosts || slices.Contains(v.Env, "LANG=C.UTF-8") == hosts {
			t.Errorf("with the image %s the environment is %q", image, v.Env)
		}
		provided := slices.ContainsFunc(v.Plan.Mounts, func(m plan.Mount) bool { return m.Path == "/etc/resolv.conf" && m.Kind == plan.File })
		if provided == hosts || !v.Writable(h.workspace) {
			t.Errorf("with the image %s the mounts are %v", image, v.Plan.Mounts)
		}
	}
}

func TestRootKeepsTheImagesUsers(t *testing.T) {
	for user, replaced := range map[string]bool{"caller": true, "root": false} {
		v := newHost(t).buildWith("backend=vm", "image=busybox", "user="+user)
		if got := slices.ContainsFunc(v.Plan.Mounts, func(m plan.Mount) bool { return m.Path == "/etc/passwd" }); got != replaced {
			t.Errorf("as %s, /etc/passwd is replaced: %v", user, got)
		}
	}
}

func TestRuleOnTheSystemSaysThatItMissesTheImage(t *testing.T) {
	for image, want := range map[string]int{"busybox": 2, policy.HostImage: 0} {
		h := newHost(t)
		h.buildWith("backend=container", "image="+image, "files.hide=/usr/bin/env", "files.hide=/app/keys", "files.hide=~/keys", "files.hide=keys")
		if got := strings.Count(strings.Join(h.notices, "\n"), "not for those of the image"); got != want {
			t.Errorf("with the image %s the notices are %q", image, h.notices)
		}
	}
}
