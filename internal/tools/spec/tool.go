package spec

import "encoding/json"

// Tool describes one tool to a model.
type Tool struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description"`
	// Schema is the JSON Schema of its arguments.
	Schema json.RawMessage `json:"schema"`
	// ReadOnly tools change nothing. Network tools may reach the allowed hosts.
	ReadOnly bool `json:"read_only"`
	Network  bool `json:"network"`
}
