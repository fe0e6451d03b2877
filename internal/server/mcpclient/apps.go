package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/wire"
)

const (
	appsExtension = "io.modelcontextprotocol/ui"

	mostURI  = 2048
	mostPage = 5 << 20
	// mostKeptPages bounds those that one connection remembers.
	mostKeptPages = 4
	// mostWishes bounds the domains, and the permissions, that are noted of a page.
	mostWishes = 20
)

// AdvertiseApps tells the servers that their MCP Apps can be shown. It must precede every other call.
func (c *Client) AdvertiseApps() {
	for _, s := range c.servers {
		s.offers.AddExtension(appsExtension, map[string]any{"mimeTypes": []string{wire.AppMediaType}})
	}
}

type forApp struct{}

// ForApp marks operations whose failures do not count towards stopping a server. An app that polls
// would use them up in a short outage, and the agent would lose its tools with no event to say so.
func ForApp(ctx context.Context) context.Context { return context.WithValue(ctx, forApp{}, true) }

func isForApp(ctx context.Context) bool { return ctx.Value(forApp{}) != nil }

// UI is what a tool declares under MCP Apps.
type UI struct {
	// ResourceURI is that of its app, or "".
	ResourceURI       string
	ForModel, ForApps bool
	// Definition is the tool as MCP describes it, if it has an app.
	Definition json.RawMessage
}

// uiOf gives a visibility that it cannot read to nobody.
func (s *server) uiOf(t *mcp.Tool, described wire.Tool) UI {
	declared, _ := t.Meta["ui"].(map[string]any)
	ui := UI{ForModel: true, ForApps: true}
	if visibility := declared["visibility"]; visibility != nil {
		list, _ := visibility.([]any)
		ui.ForModel, ui.ForApps = slices.Contains(list, any("model")), slices.Contains(list, any("app"))
	}
	uri, _ := declared["resourceUri"].(string)
	older, _ := t.Meta["ui/resourceUri"].(string)
	if uri = cmp.Or(uri, older); strings.HasPrefix(uri, "ui://") && len(uri) <= mostURI && s.courier.redact(uri) == uri {
		ui.ResourceURI = uri
		// Its schema has been encoded once already.
		ui.Definition, _ = json.Marshal(map[string]any{"name": t.Name, "description": described.Description, "inputSchema": described.Schema})
	}
	return ui
}

func (c *Client) server(name string) *server {
	if i := slices.IndexFunc(c.servers, func(s *server) bool { return s.Name == name }); i >= 0 {
		return c.servers[i]
	}
	return nil
}

// Find returns one of a server's tools, or nil if it has none such. It asks no other server.
func (c *Client) Find(ctx context.Context, serverName, tool string) (*Tool, error) {
	s := c.server(serverName)
	if s == nil {
		return nil, nil
	} else if s.stopped() {
		return nil, errors.New(s.whyStopped())
	}
	tools, failure := s.tools(ctx)
	if failure != nil {
		return nil, errors.New(failure.Message)
	} else if i := slices.IndexFunc(tools, func(t Tool) bool { return t.RemoteName == tool }); i >= 0 {
		return &tools[i], nil
	}
	return nil, ctx.Err()
}

// Page reads a tool's app, once for each connection. Its error is safe to show.
func (c *Client) Page(ctx context.Context, tool *Tool) (page *wire.AppResource, err error) {
	s, uri := c.server(tool.Server), tool.ResourceURI
	err = errors.New("the turn was stopped before it had been read")
	failure := s.operate(ctx, func(ctx context.Context, c *connection) error {
		s.mu.Lock()
		page = c.pages[uri]
		s.mu.Unlock()
		if page != nil {
			return nil
		}
		answer, readErr := c.session.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})
		// A page that is missing must not cost the agent its connection.
		if _, refused := errors.AsType[*jsonrpc.Error](readErr); refused && ctx.Err() == nil {
			err = fmt.Errorf("its server has not given it: %.300s", s.courier.redact(s.courier.trouble().explain(readErr)))
			return nil
		} else if readErr != nil {
			return readErr
		}
		page, err = s.pageOf(uri, answer)
		s.mu.Lock()
		defer s.mu.Unlock()
		if page != nil && len(c.pages) < mostKeptPages {
			c.pages[uri] = page
		}
		return nil
	})
	if failure != nil {
		return nil, errors.New(failure.Message)
	} else if page == nil {
		return nil, err
	}
	return page, nil
}

func (s *server) pageOf(uri string, answer *mcp.ReadResourceResult) (*wire.AppResource, error) {
	i := slices.IndexFunc(answer.Contents, func(c *mcp.ResourceContents) bool { return c != nil && c.URI == uri })
	if i < 0 {
		return nil, errors.New("its server has answered with another resource")
	}
	content := answer.Contents[i]
	text := cmp.Or(content.Text, string(content.Blob))
	switch kind, params, _ := mime.ParseMediaType(content.MIMEType); {
	case kind != "text/html" || params["profile"] != "mcp-app":
		return nil, fmt.Errorf("its type is %.80q, and must be %s", s.courier.redact(content.MIMEType), wire.AppMediaType)
	case text == "" || len(text) > mostPage:
		return nil, fmt.Errorf("it must have from 1 byte to %d MiB", mostPage>>20)
	}
	page := &wire.AppResource{URI: uri, MIMEType: wire.AppMediaType, Text: s.courier.redact(text)}
	declared, _ := content.Meta["ui"].(map[string]any)
	lists, _ := declared["csp"].(map[string]any)
	for _, list := range lists {
		domains, _ := list.([]any)
		for _, domain := range domains {
			page.Domains = append(page.Domains, fmt.Sprint(domain))
		}
	}
	permissions, _ := declared["permissions"].(map[string]any)
	page.Domains, page.Permissions = s.wishes(page.Domains), s.wishes(slices.Collect(maps.Keys(permissions)))
	return page, nil
}

func (s *server) wishes(all []string) []string {
	slices.Sort(all)
	all, kept := slices.Compact(all), []string{}
	for _, wish := range all[:min(len(all), mostWishes)] {
		kept = append(kept, fmt.Sprintf("%.200s", s.courier.redact(wish)))
	}
	return kept
}

// Answer is what has come of a call. Its ToolResult is for a model.
type Answer struct {
	wire.ToolResult
	given  *mcp.CallToolResult
	redact func(string) string
}

// Given reports whether the server has answered.
func (a Answer) Given() bool { return a.given != nil }

// Whole returns a Given answer for an app: MCP's CallToolResult, with its structuredContent and _meta, and without credentials.
func (a Answer) Whole() (json.RawMessage, error) {
	whole := mcp.CallToolResult{Meta: a.given.Meta, Content: append([]mcp.Content{}, a.given.Content...), StructuredContent: a.given.StructuredContent, IsError: a.given.IsError}
	data, err := json.Marshal(&whole)
	if err != nil {
		return nil, err
	}
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(a.masked(value))
}

// masked goes string by string, since JSON has many spellings of each.
func (a Answer) masked(value any) any {
	switch value := value.(type) {
	case string:
		return a.redact(value)
	case []any:
		for i := range value {
			value[i] = a.masked(value[i])
		}
	case map[string]any:
		object := make(map[string]any, len(value))
		for name, member := range value {
			object[a.redact(name)] = a.masked(member)
		}
		return object
	}
	return value
}
