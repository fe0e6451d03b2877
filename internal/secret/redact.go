package secret

import "strings"

// Redact hides values that no Vault holds, in each spelling that a Masker knows.
func Redact(text string, values ...string) string {
	for _, value := range values {
		if value == "" {
			continue
		}
		for _, form := range spellings(value) {
			text = strings.ReplaceAll(text, form, strings.Repeat("*", len(form)))
		}
	}
	return text
}
