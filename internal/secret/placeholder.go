package secret

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// publicPrefixes are the starts by which clients tell kinds of key apart. One
// comes before any that it begins with.
const publicPrefixes = "sk-ant-api03- sk-ant-oat01- sk-ant-admin01- sk-ant- sk-proj- sk-svcacct- sk-or-v1- sk- " +
	"ghp_ gho_ ghu_ ghs_ github_pat_ glpat- npm_ pypi- hf_ AIza ya29. xoxb- xoxp- gsk_ xai-"

// placeholder takes nothing from the value but a public prefix. It is the same
// in every run, because agents remember the key that their user has approved.
func placeholder(workspace, name string, value Value) string {
	sum := sha256.Sum256([]byte(workspace + "\x00" + name))
	body := "paddock" + hex.EncodeToString(sum[:16])
	for prefix := range strings.FieldsSeq(publicPrefixes) {
		if strings.HasPrefix(value.Reveal(), prefix) {
			return prefix + body
		}
	}
	return body
}
