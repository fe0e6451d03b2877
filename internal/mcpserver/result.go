package mcpserver

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/tools/spec"
)

// outputSchema describes spec.Result, without its image.
const outputSchema = `{
	"type": "object",
	"required": ["state", "text"],
	"properties": {
		"id": {"type": "integer"},
		"state": {"type": "string", "enum": ["success", "error", "exit_nonzero", "timeout", "signal", "cancelled", "rejected", "interrupted"]},
		"text": {"type": "string"},
		"exit_code": {"type": "integer"},
		"signal": {"type": "string"},
		"cut_chars": {"type": "integer"},
		"output_file": {"type": "string"},
		"next_offset": {"type": "integer"},
		"denials": {"type": "array", "items": {"type": "object", "properties": {
			"target": {"type": "string"}, "count": {"type": "integer"}, "reason": {"type": "string"}, "fix": {"type": "string"}
		}}},
		"limits": {"type": "array", "items": {"type": "string"}},
		"job": {"type": "string"},
		"notices": {"type": "array", "items": {"type": "string"}},
		"unrecorded": {"type": "string"}
	}
}`

func describe(tool spec.Tool) *mcp.Tool {
	return &mcp.Tool{
		Name: tool.Name, Title: tool.Title, Description: tool.Description,
		InputSchema: tool.Schema, OutputSchema: json.RawMessage(outputSchema),
		Annotations: &mcp.ToolAnnotations{
			Title: tool.Title, ReadOnlyHint: tool.ReadOnly, IdempotentHint: tool.ReadOnly,
			DestructiveHint: new(!tool.ReadOnly), OpenWorldHint: new(tool.Network),
		},
	}
}

// present gives the text twice, because some clients show a model only the content
// and others only the structured content.
func present(result spec.Result) *mcp.CallToolResult {
	content := []mcp.Content{&mcp.TextContent{Text: result.Text}}
	if image := result.Image; image != nil {
		content = append(content, &mcp.ImageContent{MIMEType: image.MediaType, Data: image.Data})
		result.Image = nil // as text, it would fill a model's context
	}
	return &mcp.CallToolResult{Content: content, StructuredContent: result, IsError: result.State != spec.Success}
}
