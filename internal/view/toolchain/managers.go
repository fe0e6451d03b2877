package toolchain

// A manager is a kind of directory that holds installed tools.
type manager struct {
	// names are what the directory is called, unless variable names it. With no
	// names, any directory that is not a project will do.
	names    []string
	variable string
	// marker must exist in the directory.
	marker string
	// parts are what is shown of it. None means all of it, less its secrets.
	parts []string
	// secrets are patterns for what may hold credentials.
	secrets []string
	// homeFiles are the files in the user's home that its shims read.
	homeFiles []string
}

func managers() []manager {
	return []manager{
		{names: []string{".nvm", "nvm"}, variable: "NVM_DIR", marker: "nvm.sh",
			secrets: []string{".npmrc", "versions/*/*/etc/npmrc"}},
		{names: []string{".fnm", "fnm"}, variable: "FNM_DIR", marker: "node-versions",
			secrets: []string{"node-versions/*/installation/etc/npmrc"}},
		{names: []string{".volta"}, variable: "VOLTA_HOME", marker: "tools",
			parts: []string{"bin", "tools"}, secrets: []string{"tools/image/node/*/etc/npmrc"}},
		{names: []string{".nodenv"}, variable: "NODENV_ROOT", marker: "versions",
			secrets: []string{"versions/*/etc/npmrc"}},
		{names: []string{"pnpm"}, variable: "PNPM_HOME", marker: "global",
			secrets: []string{"rc", "nodejs/*/etc/npmrc"}},
		{names: []string{".bun"}, variable: "BUN_INSTALL", marker: "bin/bun",
			parts: []string{"bin", "install/global/node_modules"}},
		{names: []string{".deno"}, variable: "DENO_INSTALL", marker: "bin", parts: []string{"bin"}},
		{names: []string{".pyenv", "pyenv"}, variable: "PYENV_ROOT", marker: "versions",
			secrets: []string{"versions/*/pip.conf", "versions/*/.condarc", "versions/*/envs/*/pip.conf"}},
		{names: []string{".rbenv", "rbenv"}, variable: "RBENV_ROOT", marker: "versions",
			secrets: []string{"vars", "versions/*/etc/gemrc"}},
		{names: []string{".asdf", "asdf"}, variable: "ASDF_DATA_DIR", marker: "installs",
			secrets: installSecrets(), homeFiles: []string{".tool-versions"}},
		{names: []string{"mise", ".mise"}, variable: "MISE_DATA_DIR", marker: "installs",
			parts: []string{"bin", "installs", "plugins", "shims"}, secrets: installSecrets(),
			homeFiles: []string{".tool-versions"}},
		{names: []string{".sdkman"}, variable: "SDKMAN_DIR", marker: "candidates",
			parts: []string{"candidates"}},
		{names: []string{".cargo", "cargo"}, variable: "CARGO_HOME", marker: "bin",
			parts: []string{"bin"}, secrets: []string{"credentials", "credentials.toml"}},
		{names: []string{".rustup", "rustup"}, variable: "RUSTUP_HOME", marker: "toolchains"},
		{names: []string{"homebrew", ".homebrew", ".linuxbrew"}, variable: "HOMEBREW_PREFIX", marker: "Cellar",
			parts: []string{"Cellar", "Homebrew", "bin", "include", "lib", "opt", "sbin", "share",
				"etc/ca-certificates", "etc/openssl@3"},
			secrets: []string{"etc/npmrc", "etc/pip.conf"}},
		// conda, mamba and pixi environments.
		{marker: "conda-meta", secrets: []string{".condarc", "condarc", ".mambarc", "pip.conf", "etc/npmrc",
			"conda-meta/state", "pkgs/urls", "pkgs/urls.txt", "envs/*/.condarc", "envs/*/pip.conf",
			"envs/*/etc/npmrc", "envs/*/conda-meta/state"}},
		// Virtual environments, which is how pipx and uv install a tool.
		{marker: "pyvenv.cfg", parts: []string{"bin", "include", "lib", "lib64", "share", "pyvenv.cfg"}},
		// A Go distribution, and a JDK.
		{marker: "pkg/tool"},
		{marker: "lib/jvm.cfg", secrets: []string{"conf/management/jmxremote.password"}},
	}
}

func installSecrets() []string {
	return []string{"installs/{node,nodejs}/*/etc/npmrc", "installs/python/*/pip.conf"}
}

// Variables returns the names of the variables that locate a toolchain. Each is
// worth passing when the directory that it names can be seen. Those that say
// where to write, such as CARGO_HOME and GOPATH, are not among them.
func Variables() []string {
	return []string{
		"ASDF_DATA_DIR", "ASDF_DIR", "CONDA_EXE", "CONDA_PREFIX", "DOTNET_ROOT", "FNM_DIR", "GOROOT",
		"HOMEBREW_CELLAR", "HOMEBREW_PREFIX", "JAVA_HOME", "MISE_DATA_DIR", "NODENV_ROOT", "NVM_BIN", "NVM_DIR",
		"PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "SDKMAN_DIR", "VIRTUAL_ENV", "VOLTA_HOME",
	}
}

// Selectors returns the names of the variables that choose among the installed
// versions.
func Selectors() []string {
	return []string{"CONDA_DEFAULT_ENV", "GOTOOLCHAIN", "NODENV_VERSION", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN"}
}
