package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/wire"
)

// Runtimes says which outside harnesses agents may name, and how they are started.
type Runtimes struct {
	// Allow lists them. If it is left out, all are allowed. The built-in loop always is.
	Allow *[]string `toml:"allow"`
	// Commands replace the usual programs. They are not Paths, since they are the sandbox's.
	Commands map[string][]string `toml:"commands"`
	// Stall is how long a harness may take to start, or do nothing while it waits for no model, tool or person.
	Stall Duration `toml:"stall"`
}

var defaultRuntimes = Runtimes{Stall: Duration(5 * time.Minute)}

// Allows returns a 400 unless agents may name a runtime. at is its path in the request.
func (r Runtimes) Allows(runtime wire.Runtime, at string) error {
	if runtime.Outside() && r.Allow != nil && !slices.Contains(*r.Allow, runtime.Type) {
		return wire.Invalid("%s: %s is not allowed by runtimes.allow in the server's config; use %s",
			at, runtime.Type, strings.Join(append([]string{wire.BuiltinRuntime}, *r.Allow...), " or "))
	}
	return nil
}

// Command returns what starts a runtime's harness.
func (r Runtimes) Command(runtime wire.Runtime) []string {
	if len(runtime.Command) > 0 {
		return runtime.Command
	} else if command := r.Commands[runtime.Type]; command != nil {
		return command
	}
	abilities, _ := bridge.Features(runtime.Type)
	return []string{abilities.Program}
}

func (r Runtimes) check() error {
	if r.Allow != nil {
		for _, name := range *r.Allow {
			if _, known := bridge.Features(name); !known {
				return fmt.Errorf("runtimes.allow: %q is not one of %s (builtin is always allowed)", name, strings.Join(bridge.Runtimes(), ", "))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Commands)) {
		switch abilities, known := bridge.Features(name); {
		case !known:
			return fmt.Errorf("runtimes.commands: %q is not one of %s", name, strings.Join(bridge.Runtimes(), ", "))
		case abilities.Program == "":
			return fmt.Errorf("runtimes.commands.%s: each agent gives its own command; leave it out", name)
		case len(r.Commands[name]) == 0 || r.Commands[name][0] == "":
			return fmt.Errorf("runtimes.commands.%s: must be a list that starts with the program", name)
		}
	}
	if r.Stall < Duration(time.Second) {
		return errors.New(`runtimes.stall: must be at least "1s"`)
	}
	return nil
}
