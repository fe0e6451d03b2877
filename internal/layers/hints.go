package layers

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Hint returns advice for a known agent that is run without its profile, or "".
func Hint(p *policy.Policy, program string) string {
	name := filepath.Base(program)
	if !slices.Contains([]string{"claude", "codex", "opencode", "gemini", "pi"}, name) || hasProfile(p.Extends, name) {
		return ""
	}
	return fmt.Sprintf("%s is running without its profile, which brings its login, settings and hosts\nuse: paddock run -p %[1]s -- %s",
		name, text.Shell(program))
}

// ProfileFor returns the built-in ecosystem profile that allows a normalised host, or "".
func ProfileFor(host string, port uint16) string {
	for _, name := range []string{"node", "python", "go", "rust", "java", "github"} {
		data, _ := policy.BuiltinProfile(name)
		if p, err := parseBuiltin(name, data); err == nil && p.Network.Decide(host, port).Allowed {
			return name
		}
	}
	return ""
}
