package policy

import (
	"embed"
	"slices"
	"strings"
)

//go:embed profiles/*.toml
var profiles embed.FS

// BuiltinProfile returns the TOML of a built-in profile.
func BuiltinProfile(name string) ([]byte, bool) {
	data, err := profiles.ReadFile("profiles/" + name + ".toml")
	return data, err == nil
}

// BuiltinProfiles returns the names of the built-in profiles, sorted.
func BuiltinProfiles() []string {
	files, _ := profiles.ReadDir("profiles") // it is embedded, so it is there
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".toml"))
	}
	return names
}

// CheckProfileName refuses a name that no profile can have.
func CheckProfileName(name string) error {
	_, err := parseProfileName(name)
	return err
}

// Nearest returns the candidate that is spelt most like word. There must be one.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word[:min(len(word), 64)])
	score := func(candidate string) int {
		if strings.HasPrefix(word, candidate) || strings.HasPrefix(candidate, word) {
			return 1
		}
		return distance(word, candidate)
	}
	return slices.MinFunc(candidates, func(a, b string) int { return score(a) - score(b) })
}
