package bridge

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// What a model is told of a call that did not run.
const (
	toolIsOff  = "This tool is not available."
	userDenied = "The user denied this call."
)

func strictest(rules ...Rule) Rule {
	for _, rule := range []Rule{Off, Ask} {
		if slices.Contains(rules, rule) {
			return rule
		}
	}
	return Allow
}

// every returns each rule that a tool might have.
func (r Rules) every() []Rule { return append(slices.Collect(maps.Values(r.Named)), r.Default) }

// mcpTool finds the tool behind a name that a harness has made with join, which loses characters. If several fit, the
// strictest rule holds.
func mcpTool(servers []MCPServer, name string, join func(server, tool string) string) (call Call, rule Rule, found bool) {
	for _, server := range servers {
		rest, fits := strings.CutPrefix(name, join(server.Name, ""))
		if !fits {
			continue
		}
		var rules []Rule
		for _, tool := range slices.Sorted(maps.Keys(server.Rules.Named)) {
			if join(server.Name, tool) == name {
				rest, rules = tool, append(rules, server.Rules.Named[tool])
			}
		}
		if rules == nil {
			rules = []Rule{server.Rules.Default}
		}
		call, rule, found = Call{Server: server.Name, Name: rest}, strictest(append(rules, rule)...), true
	}
	return call, rule, found
}

// withKeys renames keys of a call's input, given in pairs of old and new. It keeps the others, which the call obeys too.
func withKeys(input json.RawMessage, pairs ...string) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) != nil {
		return input
	}
	for pair := range slices.Chunk(pairs, 2) {
		if value, has := fields[pair[0]]; has {
			delete(fields, pair[0])
			fields[pair[1]] = value
		}
	}
	return encode(fields)
}

// notACommand keeps a message such as "/tmp is full" from being taken for a slash command, with a character of no width.
func notACommand(text string) string {
	if strings.HasPrefix(strings.TrimLeft(strings.TrimSpace(text), "\ufeff"), "/") {
		return "\u2060" + text
	}
	return text
}

func appendImage(images []Image, mediaType, encoded string) []Image {
	if data, err := base64.StdEncoding.DecodeString(encoded); err == nil {
		return append(images, Image{MediaType: mediaType, Data: data})
	}
	return images
}

func writeFiles(ctx context.Context, host Host, dir string, files map[string][]byte) error {
	for name, data := range files {
		if err := host.WriteFile(ctx, path.Join(dir, name), data); err != nil {
			return fmt.Errorf("cannot write the harness's settings: %w", err)
		}
	}
	return nil
}
