package policy

import (
	"errors"
	"strings"
	"unicode"
)

// Tools says which of the user's tools are set up inside.
type Tools struct {
	NPM NPM
	SSH SSH
}

// NPM says what is made of the user's .npmrc.
type NPM struct {
	// Config brings its registries, and placeholders for its tokens.
	Config Setting[bool]
	// Publish lets those tokens serve requests that change a registry.
	Publish Setting[bool]
}

// SSH says what is made of the user's ssh set-up.
type SSH struct {
	// Config brings the known hosts and the host aliases.
	Config Setting[bool]
	// Keys names keys in ssh-agent, by public-key file, fingerprint or comment.
	Keys []Setting[string]
}

// toolFields are the keys that set up tools which hold credentials of their own.
func (p *Policy) toolFields() []field {
	npm, ssh := &p.Tools.NPM, &p.Tools.SSH
	return []field{
		{"npm.config", boolType, `true`, scalarOf(&npm.Config, parseBool)},
		{"npm.publish", boolType, `true`, scalarOf(&npm.Publish, parseBool)},
		{"ssh.config", boolType, `true`, scalarOf(&ssh.Config, parseBool)},
		{"ssh.keys", stringType, `["~/.ssh/id_ed25519.pub"]`, listOf(&ssh.Keys, parseKeyName)},
	}
}

// parseKeyName never repeats what it is given: that may be a private key.
func parseKeyName(s string) (string, error) {
	s = strings.TrimSpace(s)
	if s == "" || strings.ContainsFunc(s, unicode.IsControl) || strings.Contains(s, "PRIVATE KEY") {
		return "", errors.New("this does not name a key\nwrite its public-key file, or its fingerprint or comment as ssh-add -l shows them")
	}
	return s, nil
}
