package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/wire"
)

// What a server may offer.
const (
	mostTools       = 256
	mostPages       = 16
	mostName        = 256
	mostDescription = 16384
	mostSchema      = 64 << 10
)

// list returns all of a server's tools, or none. Without an error, it is never nil.
func (s *server) list(ctx context.Context, session *mcp.ClientSession) ([]Tool, error) {
	tools, cursor := []Tool{}, ""
	if offers := session.InitializeResult().Capabilities; offers == nil || offers.Tools == nil {
		return tools, nil
	}
	for range mostPages {
		page, err := session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		if len(tools)+len(page.Tools) > mostTools {
			return nil, fmt.Errorf("it offers more than %d tools", mostTools)
		}
		for _, offered := range page.Tools {
			tool, err := s.admit(offered)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(tools, func(other Tool) bool { return other.Name == tool.Name }) {
				return nil, fmt.Errorf("it offers the tool %.80q twice", tool.RemoteName)
			}
			tools = append(tools, tool)
		}
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("its list of tools has more than %d pages", mostPages)
}

func (s *server) admit(t *mcp.Tool) (Tool, error) {
	if t == nil || t.Name == "" || utf8.RuneCountInString(t.Name) > mostName || s.courier.redact(t.Name) != t.Name {
		return Tool{}, fmt.Errorf("a tool's name must have 1 to %d characters, and no credential", mostName)
	}
	schema, err := json.Marshal(t.InputSchema)
	object, _ := t.InputSchema.(map[string]any)
	switch {
	case utf8.RuneCountInString(t.Description) > mostDescription:
		return Tool{}, fmt.Errorf("the description of %.80q has more than %d characters", t.Name, mostDescription)
	case err != nil || object["type"] != "object":
		return Tool{}, fmt.Errorf("the schema of %.80q is not of the type object", t.Name)
	case len(schema) > mostSchema:
		return Tool{}, fmt.Errorf("the schema of %.80q has more than %d KiB", t.Name, mostSchema>>10)
	case s.courier.redact(string(schema)) != string(schema):
		return Tool{}, fmt.Errorf("the schema of %.80q holds its credential", t.Name)
	}
	described := wire.Tool{Name: ModelName(s.Name, t.Name), Description: s.courier.redact(t.Description), Schema: schema}
	return Tool{Tool: described, Server: s.Name, RemoteName: t.Name, UI: s.uiOf(t, described)}, nil
}
