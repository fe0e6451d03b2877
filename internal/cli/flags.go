// Package cli holds what the command lines of paddock and paddockd share.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/layers"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/supervisor"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/view"
)

// PolicyFlags are the flags that shape a policy.
type PolicyFlags struct {
	profiles []string
	// Files are those of --policy.
	Files []string
	// given holds the other flags in the order of the command line.
	given []givenFlag
}

type givenFlag struct{ flag, key, value string }

// keyFlags lists the flags that stand for a policy key.
var keyFlags = []struct{ name, key, usage string }{
	{"allow", "network.allow", "allow connections to `HOST`: a name, *.name or CIDR, with an optional :port"},
	{"deny", "network.deny", "refuse connections to `HOST`, whatever allows it"},
	{"network", "network.mode", "network `MODE`: none, allowlist, ask (default) or open"},
	{"pin", "network.hosts", "resolve a name to an address, as `NAME=ADDR`; this does not allow it"},
	{"publish", "network.publish", "let the host reach a `PORT` inside, as [address:]host port[:sandbox port]"},
	{"host-port", "network.host_ports", "let the command reach the host's localhost:`PORT`"},
	{"socket", "network.sockets", "relay the host's Unix socket at `PATH`, or in '$VARIABLE'"},
	{"ssh-key", "ssh.keys", "offer one `KEY` of ssh-agent's, by its public-key file, fingerprint or comment"},
	{"read", "files.read", "show `PATH`, read-only"},
	{"write", "files.write", "show `PATH`, writable"},
	{"readonly", "files.readonly", "keep `PATH` read-only inside something writable"},
	{"hide", "files.hide", "make `PATH` neither readable nor writable"},
	{"unprotect", "files.unprotect", "lift the built-in guard on `PATH`, such as .env or .git/config"},
	{"env", "env.pass", "pass the variable `NAME` or all of 'PREFIX*', or set one with NAME=VALUE"},
	{"env-file", "env.files", "set the variables in a dotenv `FILE`"},
	{"workspace", "workspace.mode", "workspace `MODE`: direct (default) edits this directory, git a private clone, none an empty one"},
	{"backend", "backend", "isolate with `BACKEND`: native (default), container or vm"},
	{"image", "image", "use `IMAGE` as the root of a container or a VM"},
	{"time", "limits.time", "end the sandbox after `DURATION`, such as 90s or 30m"},
	{"cpus", "limits.cpus", "use at most `N` CPUs' worth of time, such as 2 or 0.5"},
	{"memory", "limits.memory", "use at most `SIZE` of memory, such as 2GiB"},
	{"pids", "limits.pids", "run at most `N` processes and threads"},
	{"disk", "limits.disk", "keep at most `SIZE` of private files, such as 10GiB"},
}

// Register adds them all to a command.
func (f *PolicyFlags) Register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&f.profiles, "profile", "p", nil, "start from the profile `NAME`; paddock profiles lists them")
	flags.StringArrayVar(&f.Files, "policy", nil, "read the policy in `FILE`; flags come on top of it")
	for _, flag := range keyFlags {
		f.RegisterKey(cmd, flag.name, flag.key, flag.usage)
	}
	modes := cobra.FixedCompletions([]string{"none", "allowlist", "ask", "open"}, cobra.ShellCompDirectiveNoFileComp)
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("network", modes)
	_ = cmd.RegisterFlagCompletionFunc("workspace", cobra.FixedCompletions([]string{"direct", "git", "none"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("backend", cobra.FixedCompletions([]string{"native", "container", "vm"}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("profile", CompleteProfiles)
	_ = cmd.MarkFlagFilename("policy", "toml")
	for _, name := range []string{"allow", "deny", "pin", "publish", "host-port", "env", "image", "time", "cpus", "memory", "pids", "disk"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions)
	}
}

// RegisterKey adds a flag that stands for a policy key.
func (f *PolicyFlags) RegisterKey(cmd *cobra.Command, name, key, usage string) {
	cmd.Flags().Func(name, usage, func(value string) error {
		f.given = append(f.given, givenFlag{"--" + name, key, value})
		return nil
	})
}

// HasKeys reports whether a flag that stands for a policy key was given.
func (f *PolicyFlags) HasKeys() bool { return len(f.given) > 0 }

// Any reports whether any of them was given.
func (f *PolicyFlags) Any() bool { return len(f.profiles)+len(f.Files)+len(f.given) > 0 }

// CompleteProfiles completes a profile's name.
func CompleteProfiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if _, dirs, err := view.Locate(os.Environ()); err == nil {
		profiles, _ := layers.Profiles(dirs) // offer those that could be read
		for _, profile := range profiles {
			names = append(names, profile.Name+"\t"+text.Escape(profile.Description))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// Spec returns what the flags ask for in a workspace.
func (f *PolicyFlags) Spec() (spec registry.Spec, err error) {
	if spec.Workspace, err = os.Getwd(); err == nil {
		spec.Workspace, err = filepath.EvalSymlinks(spec.Workspace)
	}
	if err != nil {
		return spec, fmt.Errorf("cannot find the current directory: %w\nchange to a directory that exists", err)
	}
	if slices.Contains(f.Files, "") {
		return spec, errors.New("--policy is empty\ngive it the path of a policy file")
	}
	spec.PolicyFiles = slices.Clone(f.Files)
	for _, given := range f.profiles {
		spec.Profiles = append(spec.Profiles, strings.Split(given, ",")...)
	}
	for _, given := range f.given {
		key, values := given.key, []string{given.value}
		switch {
		case key == "env.pass" && strings.Contains(given.value, "="):
			key = "env.set"
		case key == "network.allow" || key == "network.deny":
			values = strings.Split(given.value, ",")
		}
		for _, value := range values {
			spec.Settings = append(spec.Settings, registry.Setting{Source: given.flag, Key: key, Value: value})
		}
	}
	return spec, nil
}

// Load returns the policy for the current directory, with the flags as its top layer.
func (f *PolicyFlags) Load(notify func(string)) (*layers.Result, error) {
	spec, err := f.Spec()
	if err != nil {
		return nil, err
	}
	return supervisor.Load(supervisor.Host{Environ: os.Environ(), Notify: notify}, registry.Record{Spec: spec})
}
