package e2e

import (
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/server/servertest"
)

// providerKey is the server's credential for the scripted model.
const providerKey = "sk-scripted-provider-key"

// serveScripted starts a server where every claude-… model, and openai/scripted, is the scripted one.
// The test fails if the model is sent a transcript that Anthropic would refuse.
func serveScripted(t *testing.T, options servertest.Options) *rig {
	t.Helper()
	chat := scriptedModel(t)
	options.Env = append([]string{
		"ANTHROPIC_BASE_URL=" + chat.AnthropicURL, "ANTHROPIC_API_KEY=" + providerKey, "OPENAI_BASE_URL=" + chat.URL, "OPENAI_API_KEY=" + providerKey,
	}, options.Env...)
	return serve(t, options)
}

func scriptedModel(t *testing.T) *scripted.Chat {
	t.Helper()
	chat, err := scripted.StartChat()
	must(t, err)
	t.Cleanup(func() {
		for _, request := range chat.Seen() {
			if request.Refused != "" {
				t.Errorf("the model has refused a request: %s\n%.4000s", request.Refused, request.Body)
			}
		}
		_ = chat.Close()
	})
	return chat
}
