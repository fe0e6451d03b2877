package view

import (
	"os/exec"
	"strings"
	"testing"
)

func (h *host) git(args ...string) string {
	h.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir = h.workspace
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "EMAIL=a@a.test", "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestSubdirectoryOfRepository(t *testing.T) {
	h := newHost(t)
	h.touch("README", ".env", ".env.example", ".env.tracked", ".env.staged", "apps/.env", "apps/web/a")
	h.git("init")
	h.git("add", ".env.tracked", ".env.staged")
	h.write(".env.staged", "a secret that git does not hold")
	h.config.Workspace = h.path("apps/web")
	v := h.build()
	h.expect(v, write, "apps/web/a", ".git/index")
	h.expect(v, read, "README", ".env.example", ".env.tracked", ".git/config")
	h.expect(v, none, ".env", ".env.staged", "apps/.env")

	h.policy(`files.unprotect = ["../../.env"]`)
	h.expect(h.build(), read, ".env")
}

func TestLinkedWorktree(t *testing.T) {
	h := newHost(t)
	h.touch("a")
	h.git("init")
	h.git("commit", "--allow-empty", "-m", "first")
	h.git("worktree", "add", h.path("~/linked"))
	h.config.Workspace = h.path("~/linked")
	v := h.build()
	h.expect(v, write, "~/linked/b", ".git/objects", ".git/worktrees/linked/index")
	h.expect(v, read, ".git/config")
	h.expect(v, none, "a")
}

func TestGitSettings(t *testing.T) {
	h := newHost(t)
	h.write("~/.gitconfig", "[user]\nname = \"Ada \\\"#;\\\\ L\"\n[credential]\nhelper = secret\n")
	h.write("~/.config/git/ignore", "*.swp")
	h.touch("a.swp", ".env", "key [1] ", "key 1", "kept")
	h.git("init")
	h.policy(`files.hide = ["key [1] "]`)
	v := h.build()

	config := string(mountAt(v, getenv(v, "GIT_CONFIG_SYSTEM")).Data)
	h.write("~/config", config)
	if got := h.git("config", "--file", h.path("~/config"), "user.name"); got != `Ada "#;\ L` || strings.Contains(config, "secret") {
		t.Errorf("name %q, from:\n%s", got, config)
	}
	h.write("~/ignores", string(mountAt(v, "/run/paddock/gitignore").Data))
	if got := h.git("-c", "core.excludesFile="+h.path("~/ignores"), "ls-files", "--others", "--exclude-standard"); got != "kept\nkey 1" {
		t.Errorf("git would add %q", got)
	}
}

func TestRepositoryCannotNameHostFiles(t *testing.T) {
	h := newHost(t)
	h.write("~/private/key", "sesame")
	h.git("init")
	h.git("config", "core.excludesFile", h.path("~/private/key"))
	h.write(".git/objects/info/alternates", h.path("~/private")+"\n")
	v := h.build()
	h.expect(v, none, "~/private/key")
	if strings.Contains(string(mountAt(v, "/run/paddock/gitignore").Data), "sesame") || !h.noticed("--read") {
		t.Errorf("the file was copied, or there is no notice among %q", h.notices)
	}
}
