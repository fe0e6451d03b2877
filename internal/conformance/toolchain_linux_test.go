package conformance

import (
	"os/exec"
	"strings"
	"testing"
)

func TestToolchainsUnderHomeComeWithoutCredentials(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ bin, needed, secrets string }{
		"nvm":    {".nvm/versions/node/v22/bin", ".nvm/nvm.sh", ".nvm/versions/node/v22/etc/npmrc .npmrc"},
		"pyenv":  {".pyenv/shims", ".pyenv/versions/3/lib/os.py", ".pyenv/versions/3/pip.conf .pypirc"},
		"rustup": {".cargo/bin", ".rustup/toolchains/stable/lib/std", ".cargo/credentials.toml .cargo/config.toml"},
		"mise":   {".local/share/mise/shims", ".local/share/mise/installs/node/22/bin/node", ".config/mise/config.toml .local/share/keyrings/login"},
		"conda":  {"miniconda3/bin", "miniconda3/conda-meta/history", "miniconda3/.condarc .condarc"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			w.write("~/"+c.needed, "works\n")
			w.write("~/"+c.bin+"/"+name, "#!/bin/sh\ncat ~/"+c.needed+"\n")
			w.setenv("PATH", w.path("~/"+c.bin)+":"+w.getenv("PATH"))
			w.run("--", name).ok().prints("works\n").silent()
			w.sh("echo x >~/" + c.needed + " || touch ~/" + c.bin + "/new").fails()
			w.holds("~/"+c.needed, "works\n")
			for secret := range strings.FieldsSeq(c.secrets) {
				path := w.write("~/"+secret, "sesame")
				w.sh("cat " + path).prints("")
				w.sh("cat "+path, "--read", path).ok().prints("sesame")
			}
		})
	}
}

func TestToolchainGoFindsItsCache(t *testing.T) {
	w := newWorld(t, detail)
	w.need("go")
	// With no imports and no main, the standard library need not be compiled.
	w.write("go.mod", "module a.test/m\n\ngo 1.20\n")
	w.write("m.go", "package m\n\nfunc F() int { return 1 }\n")
	w.sh("go build -v").ok().says("a.test/m")
	w.sh("go build -v").ok().silent()
	w.lacks("~/.cache/go-build")
}

func TestToolchainNpmFindsItsCache(t *testing.T) {
	w := newWorld(t, outside)
	w.need("node", "npm", "tar")
	w.write("~/package/package.json", `{"name":"dep","version":"1.0.0"}`)
	w.write("~/package/index.js", `console.log("works")`)
	w.write("package.json", `{"dependencies":{"dep":"file:dep.tgz"}}`)
	w.host("tar czf dep.tgz -C ~ package")
	const script = `npm install --offline --no-audit --no-update-notifier >&2 && node -e 'require("dep")'`
	w.sh(script).ok().prints("works\n")
	w.host("rm -r dep.tgz node_modules")
	w.sh(script).ok().prints("works\n")
	w.lacks("~/.npm")
}

func TestToolchainPipInstallsInAVenv(t *testing.T) {
	w := newWorld(t, outside)
	w.need("python3")
	if w.hostStatus("python3 -c 'import ensurepip'").status != 0 {
		t.Skip("needs Python's ensurepip")
	}
	w.write("dep.py", "print('works')\n")
	w.write("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
	w.write("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
	w.write("dep-1.dist-info/RECORD", "")
	w.host("python3 -m zipfile -c dep-1-py3-none-any.whl dep.py dep-1.dist-info; rm -r dep.py dep-1.dist-info")
	w.sh("python3 -m venv .venv && .venv/bin/pip install -q --no-index --disable-pip-version-check dep-*.whl").ok().silent()
	const use = ".venv/bin/python -c 'import dep'"
	w.sh(use).ok().prints("works\n")
	w.hostStatus(use).ok().prints("works\n")
}

func TestToolchainCargoFindsItsCache(t *testing.T) {
	w := newWorld(t, outside)
	// The world's home has no rustup, so the toolchain is named directly.
	if root, err := exec.Command("rustc", "--print", "sysroot").Output(); err == nil {
		w.setenv("PATH", w.getenv("PATH")+":"+strings.TrimSpace(string(root))+"/bin")
	}
	w.need("cargo", "cc")
	w.write("Cargo.toml", "[package]\nname = \"m\"\nversion = \"0.1.0\"\nedition = \"2021\"\n")
	w.write("src/main.rs", `fn main() { println!("works") }`)
	w.sh("cargo build").ok().says("Compiling")
	w.sh("cargo build && target/debug/m").ok().prints("works\n").omits("Compiling")
	w.lacks("~/.cargo")
}
