package view

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view/toolchain"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// buildEnv lays the sources of variables over each other, weakest first.
func (b *builder) buildEnv() error {
	env := b.defaultEnv()
	for name, setting := range b.Policy.Env.Defaults {
		if _, given := env[name]; !given {
			env[name] = setting.Value
		}
	}
	if err := b.readDotenv(); err != nil {
		return err
	}
	maps.Copy(env, b.inputs.dotenv)
	for _, setting := range b.Policy.Env.Pass {
		b.pass(env, setting.Value)
	}
	// Passed from the host, these would name paths that are not there inside.
	maps.Copy(env, b.provided)
	for name, setting := range b.Policy.Env.Set {
		env[name] = setting.Value
	}
	if b.javaOptions != "" {
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(b.javaOptions + " " + env["JAVA_TOOL_OPTIONS"])
	}
	env["PADDOCK_SANDBOX"] = "1"
	env["PADDOCK_NAME"] = b.Name
	var profiles []string
	for _, name := range b.Policy.Extends {
		profiles = append(profiles, name.Value)
	}
	env["PADDOCK_PROFILE"] = strings.Join(profiles, ",")
	env["PADDOCK_POLICY_JSON"] = b.describe()

	const maxEntry = 128 << 10 // what Linux lets one variable take
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entry := name + "=" + env[name]
		if len(entry) >= maxEntry || strings.ContainsRune(entry, 0) {
			return fmt.Errorf("the variable %s holds a NUL byte or more than 128 KiB\nput its value in a file instead", text.Escape(name))
		}
		b.Env = append(b.Env, entry)
	}
	return nil
}

// readDotenv carries out env.files.
func (b *builder) readDotenv() error {
	if b.Child != nil {
		b.inputs.dotenv = b.Child.Parent.inputs.dotenv
		return nil
	}
	b.inputs.dotenv = map[string]string{}
	for _, setting := range b.Policy.Env.Files {
		err := b.readFiles(rule{"env.files", setting}, func(path string, data []byte) error {
			values, err := policy.ParseDotenv(data, path)
			maps.Copy(b.inputs.dotenv, values)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pass copies NAME, or everything that PREFIX* matches, from the host.
func (b *builder) pass(env map[string]string, pattern string) {
	prefix, wildcard := strings.CutSuffix(pattern, "*")
	if !wildcard {
		if value, ok := b.hostEnv[pattern]; ok {
			env[pattern] = value
		}
		return
	}
	for name, value := range b.hostEnv {
		if strings.HasPrefix(name, prefix) {
			env[name] = value
		}
	}
}

func (b *builder) defaultEnv() map[string]string {
	env := map[string]string{
		"PATH": defaultPath, "HOME": b.Home, "PWD": b.workspace, "USER": b.account.name, "LOGNAME": b.account.name,
	}
	// The locale's are spelled out: people send secrets over ssh in other LC_ names.
	plain := []string{
		"PATH", "TERM", "COLORTERM", "NO_COLOR", "TZ", "LANG", "LANGUAGE", "USER", "LOGNAME", "SHELL", "EDITOR",
		"LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT", "LC_MESSAGES",
		"LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME",
	}
	if b.image == "" {
		plain = append(plain, toolchain.Selectors()...)
	}
	for _, name := range plain {
		if value := b.getenv(name); value != "" {
			env[name] = value
		}
	}
	if b.image != "" {
		b.fitToImage(env)
		return env
	}
	if shell, ok := env["SHELL"]; ok && !b.visible(shell) {
		env["SHELL"] = "/bin/sh"
	}
	for _, name := range slices.Concat([]string{"TERMINFO", "SSL_CERT_DIR", "LOCALE_ARCHIVE"}, bundleVariables(), toolchain.Variables()) {
		if value := b.getenv(name); b.visible(value) || b.toolRoots[value] {
			env[name] = value
		}
	}

	// "go install" and "cargo install" need somewhere to write. It goes last on
	// PATH, so that what one run installs cannot stand in for the next one's tools.
	root := b.Home + "/.local/sandbox"
	if b.privateHome && b.visible(b.Home+"/go/bin") {
		env["GOBIN"] = root + "/bin"
	}
	if b.privateHome && b.visible(b.Home+"/.cargo/bin") {
		env["CARGO_INSTALL_ROOT"] = root
	}
	if env["GOBIN"] != "" || env["CARGO_INSTALL_ROOT"] != "" {
		env["PATH"] += ":" + root + "/bin"
	}
	return env
}

// visible is Shows, from what is already known of the host.
func (b *builder) visible(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	found, err := b.paths.Resolve(path)
	return err == nil && b.shows(found)
}
