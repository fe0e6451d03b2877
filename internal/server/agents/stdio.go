package agents

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
)

// mostCommandBytes bounds a stdio server's command, args and env together.
const mostCommandBytes = 32 << 10

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func checkStdio(server wire.MCPServer, at string) error {
	switch {
	case server.URL != "":
		return wire.Invalid("%s.url: only a server of the type url has one", at)
	case server.Command == "" || strings.Contains(server.Command, "\x00"):
		return wire.Invalid("%s.command: must name a program in the session's sandbox, with its arguments in args", at)
	}
	size := len(server.Command)
	for i, arg := range server.Args {
		if size += len(arg) + 1; strings.Contains(arg, "\x00") {
			return wire.Invalid("%s: must not hold a NUL", item(at+".args", i))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		if size += len(name) + len(server.Env[name]) + 2; !variableName.MatchString(name) || strings.Contains(server.Env[name], "\x00") {
			return wire.Invalid("%s.env: %.100q must be a variable's name, with a value that holds no NUL", at, name)
		}
	}
	if size > mostCommandBytes {
		return wire.Invalid("%s: command, args and env may have at most %d bytes together", at, mostCommandBytes)
	}
	return nil
}
