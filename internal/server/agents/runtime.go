package agents

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/server/wire"
)

// readRuntime reads a runtime's name or its object. Null is the built-in one.
func readRuntime(given json.RawMessage, at string) (runtime wire.Runtime, err error) {
	if given == nil {
		return wire.Runtime{Type: wire.BuiltinRuntime}, nil
	}
	if json.Unmarshal(given, &runtime.Type) != nil {
		err = wire.Decode(given, &runtime, at)
	}
	return runtime, err
}
