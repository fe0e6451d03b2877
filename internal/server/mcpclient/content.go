package mcpclient

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/server/wire"
)

// What a result may hold. The images are 4 MiB in base64.
const (
	mostText   = 200_000
	mostImages = 3 << 20
	mostBlocks = 100
)

func unanswered(why string) Answer {
	return Answer{ToolResult: wire.ToolResult{Content: []wire.Block{wire.Text(why)}, IsError: true}}
}

// converter keeps to what every model takes: a block that one refuses would stay in the conversation.
type converter struct {
	redact       func(string) string
	blocks       []wire.Block
	text, images int
	cut          bool
}

func convert(answer *mcp.CallToolResult, redact func(string) string) wire.ToolResult {
	c := converter{redact: redact}
	for _, content := range answer.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			c.addText(content.Text)
		case *mcp.ImageContent:
			c.addBytes(content.Data, content.MIMEType)
		case *mcp.AudioContent:
			c.addBytes(content.Data, content.MIMEType)
		case *mcp.ResourceLink:
			c.addText(fmt.Sprintf("[resource %s: %s] %s", content.Name, content.URI, content.Description))
		case *mcp.EmbeddedResource:
			if r := content.Resource; r != nil && r.Blob != nil {
				c.addBytes(r.Blob, r.MIMEType)
			} else if r != nil {
				c.addText(fmt.Sprintf("[resource %s]\n%s", r.URI, r.Text))
			}
		}
	}
	// A server that sends both is meant to say the same in each.
	if data, err := json.Marshal(answer.StructuredContent); c.text == 0 && answer.StructuredContent != nil && err == nil {
		c.addText(string(data))
	}
	if c.cut {
		c.blocks = append(c.blocks, wire.Text("[the rest of this result is left out, because it is too long]"))
	}
	if len(c.blocks) == 0 {
		c.addText("[no output]")
	}
	return wire.ToolResult{Content: c.blocks, IsError: answer.IsError}
}

func (c *converter) add(block wire.Block) {
	if c.cut = c.cut || len(c.blocks) == mostBlocks; len(c.blocks) < mostBlocks {
		c.blocks = append(c.blocks, block)
	}
}

func (c *converter) addText(text string) {
	text = c.redact(text)
	if room := mostText - c.text; len(text) > room {
		text, c.cut = strings.ToValidUTF8(text[:room], ""), true
	}
	if c.text += len(text); strings.TrimSpace(text) != "" {
		c.add(wire.Text(text))
	}
}

func (c *converter) addBytes(data []byte, claimed string) {
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) || c.images+len(data) > mostImages || c.redact(string(data)) != string(data) {
		c.addText(fmt.Sprintf("[%d bytes of %.80s are left out]", len(data), c.redact(claimed)))
		return
	}
	c.images += len(data)
	c.add(wire.Media("image", wire.Source{Type: "base64", MediaType: kind, Data: base64.StdEncoding.EncodeToString(data)}))
}
