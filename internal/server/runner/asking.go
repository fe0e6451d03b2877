package runner

import (
	"slices"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/wire"
)

// checkAsking refuses a value of wire.AskUnlistedKey that would be ignored.
func (s *session) checkAsking(patch wire.MetadataPatch) {
	const at = "metadata." + wire.AskUnlistedKey
	switch value := patch[wire.AskUnlistedKey]; {
	case value == nil || *value == "false":
	case *value != "true":
		s.ok(wire.Invalid(`%s: must be "true" or "false"`, at))
	case s.SelfHosted:
		s.ok(NotSelfHosted(at, "each worker's own policy decides"))
	}
}

// asksUnlisted lets the session's metadata overrule its environment.
func (s *session) asksUnlisted(networking wire.Networking) bool {
	if value, set := s.Metadata[wire.AskUnlistedKey]; set {
		return value == "true" && networking.Type == wire.Limited
	}
	return networking.AskUnlisted
}

// credentialUses returns an outbound.Route's Used.
func (r *Runner) credentialUses(spec box.Spec, servers []wire.MCPServer) func(string, error) {
	return func(serverURL string, err error) {
		if i := slices.IndexFunc(servers, func(s wire.MCPServer) bool { return s.URL == serverURL }); i >= 0 {
			r.Boxes.UsedCredential(spec, servers[i], err)
		}
	}
}
