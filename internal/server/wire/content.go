package wire

import "encoding/json"

// Block is a piece of a message or of a tool's result: text, image, document or search_result.
type Block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	// Source is a Source for an image or a document, and a string for a search result.
	Source  json.RawMessage `json:"source,omitempty"`
	Title   string          `json:"title,omitempty"`
	Context string          `json:"context,omitempty"`
	// Content and Citations are a search result's.
	Content   []Block    `json:"content,omitempty"`
	Citations *Citations `json:"citations,omitempty"`
}

// Citations says whether a model may cite a search result.
type Citations struct {
	Enabled bool `json:"enabled"`
}

// Source is where an image or a document comes from: base64, text, url or file.
type Source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      string `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
	FileID    string `json:"file_id,omitempty"`
}

// Text returns a block of text.
func Text(text string) Block { return Block{Type: "text", Text: text} }

// Media returns an image or a document.
func Media(kind string, source Source) Block {
	data, _ := json.Marshal(source) // strings always encode
	return Block{Type: kind, Source: data}
}

// Tool is what a model is told of a tool.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// ToolResult is what came of a call.
type ToolResult struct {
	Content []Block
	IsError bool
	// State is an outside harness's account of the call, if it gives one.
	State string
	// App is set if an MCP App goes with it.
	App *AppMark
}
