package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace"
)

// recordFor joins a request with what an earlier start has left under its name.
func (s *Supervisor) recordFor(request Request, earlier registry.Record) (registry.Record, error) {
	record := registry.Record{Lasting: request.Lasting, Spec: request.Spec, Started: time.Now().UTC(), PID: os.Getpid()}
	if request.Tmux != nil {
		record.Tmux = &request.Tmux.Tmux
	}
	name := request.Name
	if earlier.Lasting && !request.Lasting {
		return record, fmt.Errorf("%s is a sandbox made by paddock up\nuse paddock up %[1]s and paddock exec, or choose another name", name)
	}
	if !earlier.Lasting && !workspace.Kept(s.claim.WorkDir()) {
		return record, nil
	}
	record.Live = earlier.Live
	switch {
	case request.Lasting && request.Spec.Bare():
		record.Spec = earlier.Spec
	case earlier.Workspace != request.Spec.Workspace:
		return record, fmt.Errorf("the sandbox %s belongs to %s\nrun this there, or choose another name", name, text.Escape(earlier.Workspace))
	default:
		record.Spec = keepingMode(request.Spec, earlier.Spec)
		if gone := dropped(earlier.Spec, record.Spec); len(gone) > 0 {
			s.host.Notify(fmt.Sprintf("%s no longer has %s\nflags replace all those that it had: to keep one, stop it and give that too", name, strings.Join(gone, " ")))
		}
	}
	return record, nil
}

// keepingMode carries --workspace over, so that leaving it out cannot put a
// sandbox on the user's real files.
func keepingMode(spec, earlier registry.Spec) registry.Spec {
	isMode := func(s registry.Setting) bool { return s.Key == "workspace.mode" }
	if slices.ContainsFunc(spec.Settings, isMode) {
		return spec
	}
	spec.Settings = slices.Clone(spec.Settings)
	for _, setting := range earlier.Settings {
		if isMode(setting) {
			spec.Settings = append(spec.Settings, setting)
		}
	}
	return spec
}

// dropped lists the flags of earlier that spec lacks.
func dropped(earlier, spec registry.Spec) []string {
	now := flagsOf(spec)
	return slices.DeleteFunc(flagsOf(earlier), func(flag string) bool { return slices.Contains(now, flag) })
}

func flagsOf(spec registry.Spec) (flags []string) {
	for _, profile := range spec.Profiles {
		flags = append(flags, "-p "+text.Shell(profile))
	}
	for _, file := range spec.PolicyFiles {
		flags = append(flags, "--policy "+text.Shell(file))
	}
	for _, setting := range spec.Settings {
		if setting.Key == "env.set" {
			setting.Value, _, _ = strings.Cut(setting.Value, "=") // its value may be a secret
		}
		flags = append(flags, setting.Source+" "+text.Shell(setting.Value))
	}
	return flags
}

// CheckRestart finds what would keep a sandbox from starting again in this
// environment, short of running a secret's command.
func CheckRestart(host Host, entry registry.Entry, record registry.Record) error {
	loaded, err := Load(host, record)
	if err != nil {
		return err
	}
	for _, setting := range loaded.Policy.Secrets {
		secret := setting.Value
		if secret.From.Kind == policy.FromEnv && !secret.Optional && state.Getenv(host.Environ)(secret.From.Ref) == "" {
			return fmt.Errorf("the secret %s is read from $%s, which is not set here\nexport it, and try again", secret.Env, secret.From.Ref)
		}
	}
	_, err = checkStart(host, entry, record)
	return err
}
