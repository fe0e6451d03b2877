package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/server/oauth/oauthtest"
	"github.com/paddock/paddock/internal/server/servertest"
)

func TestConsoleVaults(t *testing.T) {
	t.Parallel()
	usual := oauthtest.Start(t, oauthtest.Quirks{Named: true})
	byHand := oauthtest.Start(t, oauthtest.Quirks{Named: true, Edit: map[string]func(oauthtest.Document){
		"provider": func(d oauthtest.Document) { delete(d, "registration_endpoint") },
	}})
	newConsole(t, servertest.Options{Config: allowing(t, usual, byHand)}).flows("vaults",
		"MCP_URL="+usual.MCP, "ISSUER="+usual.Issuer, "BY_HAND_MCP_URL="+byHand.MCP, "BY_HAND_ISSUER="+byHand.Issuer,
		"CLIENT_ID="+oauthtest.OwnID, "CLIENT_SECRET="+oauthtest.OwnSecret, "SECRET_MARK="+oauthtest.Mark)
}
