package view

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/guard"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view/toolchain"
)

// Where a tenant works.
const (
	TenantWorkspace = "/workspace"
	TenantHome      = "/home/agent"
)

// tenantDescription stands in for a policy that is not the tenant's to read.
const tenantDescription = `{"version":1,"workspace":"` + TenantWorkspace + `","truncated":true}`

// Tenant describes the view of a stranger, on whose behalf the user runs a sandbox. Nothing of the
// user's is lent to it: it gets the system's programs, what files.read names, and its own Mounts.
// Of the policy it takes only that key, files.hide, env.set, the network, secrets and limits.
type Tenant struct {
	// Mounts include TenantWorkspace and TenantHome. No rule applies to them.
	Mounts []plan.Mount
	// Private are the host's paths that it must not see, wherever they lie. They may be missing.
	Private []string
	// State is a directory of this sandbox's, and Cache one that sandboxes share. It sees neither.
	State, Cache string
}

func (b *builder) tenantSteps(restricted func() []string) error {
	b.workspace, b.Home, b.stateDir = TenantWorkspace, TenantHome, b.Tenant.State
	b.account.name, b.account.group = "agent", "agent"
	if b.uid == 0 {
		b.account.name, b.account.group = "root", "root"
	}
	return inOrder(
		b.addTenantSystem, b.addGrants, b.checkTenantGrants, b.addSecrets, b.addRestrictions, b.addCertificates,
		b.settleMounts, b.hideFromTenant, b.maskToolchainSecrets, b.replaceEtc,
		func() error { return b.hideRestricted(restricted) },
		b.addTenantMounts, b.startTenantGuard, b.buildTenantEnv, b.placeSecrets,
	)
}

// addTenantSystem leaves out /opt, and of /etc all but what programs need in order to run. Both
// hold the settings and logins of whatever else the machine does, under any name.
func (b *builder) addTenantSystem() error {
	if b.image != "" {
		return nil
	}
	shown := strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /usr/local")
	for name := range strings.FieldsSeq(`alternatives ca-certificates crypto-policies debian_version fonts groff java ld.so.cache localtime
		magic maven/logging maven/m2.conf mime.types os-release perl pki/ca-trust pki/java pki/tls/cert.pem pki/tls/certs pki/tls/openssl.cnf
		protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo`) {
		shown = append(shown, "/etc/"+name)
	}
	entries, _ := b.paths.List("/etc") // what cannot be listed is not shown
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "java-") || strings.HasPrefix(name, "python3") {
			shown = append(shown, "/etc/"+name)
		}
	}
	for _, path := range shown {
		if found, err := b.paths.Resolve(path); err == nil && (found.Mode.IsDir() || found.Exists && found.Mode.IsRegular()) && !reserved(found.Path) {
			b.system[found.Path] = true
			b.bind(found, false)
		}
	}
	return nil
}

func (b *builder) checkTenantGrants() error {
	for path, origin := range b.granted {
		r := rule{"files.read", policy.Setting[string]{Value: path, Origin: origin}}
		if hostpath.Within("/etc", path) {
			return r.refuse("all of /etc is too much to show to strangers", "name the files in it that they need")
		}
		for _, private := range b.Tenant.Private {
			if found, err := b.paths.Resolve(private); err == nil && hostpath.Within(path, found.Path) {
				return r.refuse("it is among the server's own files", "copy what sessions need to another place")
			}
		}
		for _, mount := range b.Tenant.Mounts {
			if hostpath.Within(mount.Path, path) || mount.Kind == plan.Bind && hostpath.Within(path, mount.Path) {
				return r.refuse("a session has its own "+text.Escape(mount.Path), "move it elsewhere on the host")
			}
		}
	}
	return nil
}

// hideFromTenant covers the user's own files where a mount would show them.
func (b *builder) hideFromTenant() error {
	private := slices.Concat(b.Tenant.Private, []string{b.hostHome})
	if home, err := b.paths.Resolve(b.account.home); err == nil && !systemRoot(home.Path) {
		private = append(private, b.account.home)
	}
	for _, dir := range b.own {
		private = append(private, dir.name)
	}
	for name := range strings.FieldsSeq(`CREDENTIALS_DIRECTORY DOCKER_CONFIG GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM NETRC
		NPM_CONFIG_GLOBALCONFIG NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE XDG_CONFIG_HOME`) {
		private = append(private, b.getenv(name))
	}
	for _, path := range private {
		if !filepath.IsAbs(path) {
			continue
		}
		found, err := b.paths.Resolve(path)
		switch {
		case err != nil && b.fromHost(filepath.Clean(path)) && !os.IsPermission(err):
			return fmt.Errorf("cannot hide %s: %s\nrepair it on the host", text.Escape(path), cause(err))
		case err == nil && found.Exists && b.fromHost(found.Path):
			b.hide = append(b.hide, guard.Rule{Path: found.Path, Origin: policy.Origin{Layer: "default"}})
		}
	}
	// These are /etc by other names. Tools take an empty one better than an unreadable one.
	for _, dir := range []string{"/usr/etc", "/usr/local/etc"} {
		found, err := b.paths.Resolve(dir)
		if err != nil || !found.Mode.IsDir() || !b.fromHost(found.Path) || b.granted.Holds(found.Path) {
			continue
		}
		b.mounts[found.Path] = plan.Mount{Kind: plan.Tmpfs, Path: found.Path, Size: 1 << 20, NoExec: true}
		for path := range b.granted {
			if hostpath.Within(path, found.Path) && !b.hiddenByRule.Holds(path) {
				b.mounts[path] = plan.Mount{Kind: plan.Bind, Path: path, Source: path}
			}
		}
	}
	return nil
}

// maskToolchainSecrets empties the credentials in the toolchains that are shown anyway.
func (b *builder) maskToolchainSecrets() error {
	search := []string{defaultPath, b.getenv("PATH"), b.Policy.Env.Set["PATH"].Value}
	for path := range b.granted {
		search = append(search, path+"/bin")
	}
	found, err := toolchain.Find(toolchain.Host{
		Resolver: &b.paths, Home: b.hostHome, System: b.system.Holds, WasWorkspace: func(string) bool { return false },
		Getenv: func(name string) string {
			if name == "PATH" {
				return strings.Join(search, ":")
			}
			return b.getenv(name)
		},
		Follow: func(path string) (hostpath.Resolved, bool) {
			found, err := b.paths.Resolve(path)
			return found, err == nil && filepath.IsAbs(path) && found.Exists && b.fromHost(found.Path)
		},
	})
	if err != nil {
		return fmt.Errorf("%s\nmake it readable, or take it off PATH", cause(err))
	}
	for _, secret := range found.Secrets {
		if file, err := b.paths.Resolve(secret); err == nil && file.Exists && file.Mode.IsRegular() && b.granted[file.Path] == (policy.Origin{}) {
			b.fixed = append(b.fixed, plan.Cover{Kind: plan.Replace, Path: file.Path})
		}
	}
	return nil
}

func (b *builder) addTenantMounts() error {
	// Without it a container's engine mounts its own, for which the root has no place.
	name, _ := os.Hostname() // then it is empty
	b.provideEtc("/etc/hostname", []byte(name+"\n"))
	for _, cover := range b.fixed {
		// There is no file of the host's to put these over.
		if cover.Kind == plan.Replace && b.image == "" && len(cover.Data) > 0 && hostpath.Parent(cover.Path) == "/etc" && !b.fromHost(cover.Path) {
			b.mounts[cover.Path] = plan.Mount{Kind: plan.File, Path: cover.Path, Data: cover.Data}
		}
	}
	for _, mount := range b.Tenant.Mounts {
		b.mounts[mount.Path] = mount
	}
	config := "[user]\n\tname = Agent\n\temail = agent@localhost\n"
	if b.Policy.Isolation.AsRoot() {
		config += "[safe]\n\tdirectory = *\n"
	}
	b.provided["GIT_CONFIG_SYSTEM"] = b.addFile("gitconfig", []byte(config))
	b.provided["GIT_TERMINAL_PROMPT"] = "0"
	return nil
}

// startTenantGuard never shows the guard the tenant's files: the host runs nothing from them.
func (b *builder) startTenantGuard() (err error) {
	elsewhere := func(cover plan.Cover) bool { return !b.fromHost(cover.Path) }
	b.Guard, err = guard.New(guard.Config{
		Workspace: b.stateDir, StateDir: b.stateDir, Getenv: func(string) string { return "" },
		Hide:  slices.DeleteFunc(b.hide, func(r guard.Rule) bool { return !b.touchesHost(r.Path) }),
		Fixed: slices.DeleteFunc(b.fixed, elsewhere), FixedMounts: b.FixedMounts, Notify: b.Notify, Log: b.Log,
	})
	if err == nil {
		b.Plan.Covers = slices.DeleteFunc(b.Guard.Covers(), elsewhere)
	}
	return err
}

// buildTenantEnv takes nothing from the user's environment but the parts of PATH that can be seen.
func (b *builder) buildTenantEnv() error {
	var path []string
	for _, dir := range filepath.SplitList(cmp.Or(b.getenv("PATH"), defaultPath) + ":" + defaultPath) {
		if b.visible(dir) && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	b.hostEnv = map[string]string{"PATH": strings.Join(path, ":"), "LANG": "C.UTF-8", "TERM": "dumb", "SHELL": "/bin/bash"}
	return b.buildEnv()
}
