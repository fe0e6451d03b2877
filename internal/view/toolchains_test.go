package view

import (
	"strings"
	"testing"
)

func TestManagers(t *testing.T) {
	h := newHost(t)
	shown := []string{
		"~/.nvm/nvm.sh", "~/.nvm/versions/node/v22/bin/node", "~/.nvm/versions/node/v22/lib/node_modules/npm/x",
		"~/.pyenv/shims/python", "~/.pyenv/libexec/pyenv", "~/.pyenv/versions/3.12/bin/python",
		"~/.cargo/bin/rustup", "~/.rustup/toolchains/stable/bin/rustc", "~/go/bin/gopls",
		"~/miniconda/conda-meta/history", "~/miniconda/envs/a/bin/python",
		"~/.local/share/pipx/venvs/ruff/pyvenv.cfg", "~/.local/share/pipx/venvs/ruff/bin/ruff", "~/.local/share/pipx/venvs/ruff/lib/x",
		"~/tools/bin/tool", "~/tools/lib/libtool.so", "~/single/program",
	}
	secret := []string{
		"~/.nvm/versions/node/v22/etc/npmrc", "~/.pyenv/versions/3.12/pip.conf", "~/.cargo/credentials.toml", "~/go/src/x",
		"~/miniconda/.condarc", "~/.local/share/keyrings/login", "~/tools/etc/token", "~/single/notes", "~/.npmrc",
	}
	h.touch(append(shown, secret...)...)
	h.link("~/.local/bin/ruff", "~/.local/share/pipx/venvs/ruff/bin/ruff")
	h.link("~/.local/bin/program", "~/single/program")
	h.setPath("~/.nvm/versions/node/v22/bin", "~/.pyenv/shims", "~/.cargo/bin", "~/go/bin", "~/miniconda/envs/a/bin", "~/.local/bin", "~/tools/bin")
	h.setenv("NVM_DIR="+h.path("~/.nvm"), "CARGO_HOME="+h.path("~/.cargo"))
	v := h.build()
	h.expect(v, read, shown...)
	h.expect(v, none, secret...)
	expectEnv(t, v, map[string]string{"NVM_DIR": h.path("~/.nvm"), "CARGO_HOME": ""})
	if bin := getenv(v, "GOBIN"); !strings.HasSuffix(getenv(v, "PATH"), ":"+bin) || getenv(v, "CARGO_INSTALL_ROOT")+"/bin" != bin {
		t.Errorf("installed programs go to %q, which is not on PATH", bin)
	}
}

func TestPathShowsNoMoreThanPrograms(t *testing.T) {
	h := newHost(t)
	h.touch("~/bin/a", "~/lib/x", "~/.local/bin/b", "~/.local/lib/x", "~/.local/share/x", "~/.ssh/id",
		"~/app/bin/c", "~/app/lib/x", "~/app/.git/HEAD", "~/repo/.git/HEAD", "~/repo/x", "~/.config/x", "~/.local/state/paddock/bin/x")
	h.link("node_modules/.bin", "~/.ssh")
	h.link("~/bin/keys", "~/.ssh")
	h.setPath("~/bin", "~/.local/bin", "~/app/bin", "~/repo", "~", h.root, "~/.local", "~/.config", "node_modules/.bin", "~/.local/state/paddock/bin", "/tmp")
	v := h.build()
	h.expect(v, read, "~/bin/a", "~/.local/bin/b", "~/app/bin/c")
	h.expect(v, none, "~/lib/x", "~/.local/lib/x", "~/.local/share/x", "~/.ssh/id", "~/app/lib/x", "~/repo/x", "~/.config/x",
		"~/.local/state/paddock/bin/x", "/tmp/x")
}

func TestHideBeatsToolchains(t *testing.T) {
	h := newHost(t)
	h.touch("~/.cargo/bin/cargo")
	h.setPath("~/.cargo/bin")
	h.expect(h.build(), read, "~/.cargo/bin/cargo")
	h.policy(`files.hide = ["~/.cargo"]`)
	h.expect(h.build(), none, "~/.cargo/bin/cargo")
}
