package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/servertest"
	"github.com/paddock/paddock/internal/server/wire"
)

func TestConsoleApps(t *testing.T) {
	t.Parallel()
	// The flows write the pages, since one is bundled with the SDK of MCP Apps.
	site, pages := newAppSite(t), t.TempDir()
	for _, name := range []string{"forecast", "rogue"} {
		uri := "ui://board/" + name
		tool := &mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Meta: mcp.Meta{"ui": map[string]any{"resourceUri": uri}}}
		site.server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{
				Content: []mcp.Content{&mcp.TextContent{Text: "Mild, with rain on Wednesday."}}, StructuredContent: map[string]any{"degrees": []int{14, 16, 11, 13, 18}},
			}, nil
		})
		site.server.AddResource(&mcp.Resource{Name: name, URI: uri}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			page, err := os.ReadFile(filepath.Join(pages, name+".html"))
			domains, _ := os.ReadFile(filepath.Join(pages, name+".domains"))
			wanted := strings.Fields(string(domains))
			asks := map[string]any{"csp": map[string]any{"connectDomains": wanted, "resourceDomains": wanted, "frameDomains": wanted}}
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, MIMEType: wire.AppMediaType, Text: string(page), Meta: mcp.Meta{"ui": asks}}}}, err
		})
	}
	c := newConsole(t, servertest.Options{Config: "[defaults]\npolicy = \"ceiling.toml\"\n", Files: map[string]string{"ceiling.toml": site.ceiling()}})
	c.flows("apps", "PAGES="+pages, "EQUIPMENT={"+site.equipment("/mcp")+"}")
	if heard, _ := site.asked(); strings.Count(heard, "guarded") > 1 || strings.Contains(heard, "think") || strings.Contains(heard, "off") || strings.Contains(heard, "other") {
		t.Errorf("the MCP server has heard: %s", heard)
	}
}
