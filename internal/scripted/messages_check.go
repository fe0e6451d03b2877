package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const mostCacheMarks = 4

var namePattern = regexp.MustCompile(`^[\w-]+$`)

// checker refuses what the Messages API refuses.
type checker struct {
	marks int
	used  map[string]bool
	// open holds the calls that await a result.
	open []string
}

func (body *messagesBody) check() error {
	switch {
	case body.Model == "" || body.MaxTokens < 1 || !body.Stream:
		return errors.New("model, max_tokens and stream are required")
	case body.Thinking.Budget != 0 && (body.Thinking.Budget < 1024 || body.Thinking.Budget >= body.MaxTokens):
		return errors.New("thinking.budget_tokens: must be at least 1024, and less than max_tokens")
	case len(body.Messages) == 0 || body.Messages[0].Role != "user" || body.Messages[len(body.Messages)-1].Role == "assistant":
		return errors.New("messages: must start with the user's, and must not end with the assistant's")
	case body.Choice.Type != "" && body.Tools == nil:
		return errors.New("tool_choice: needs tools")
	}
	c := checker{used: map[string]bool{}}
	for _, tool := range body.Tools {
		if !namePattern.MatchString(tool.Name) || len(tool.Name) > 128 || c.used["tool "+tool.Name] || tool.Schema.Type != "object" {
			return fmt.Errorf("tools: %q needs a plain, unique name and an object's schema", tool.Name)
		}
		c.used["tool "+tool.Name] = true
	}
	if err := c.blocks(slices.Concat(body.Tools, body.System)); err != nil {
		return fmt.Errorf("system: %w", err)
	}
	for i, message := range body.Messages {
		if err := c.turn(message.Role, message.Content); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	if c.marks > mostCacheMarks {
		return fmt.Errorf("at most %d blocks may have cache_control, and %d do", mostCacheMarks, c.marks)
	}
	return nil
}

func (c *checker) turn(role string, content blocks) error {
	if len(content) == 0 {
		return errors.New("the content is empty")
	}
	for len(content) > 0 && role == "user" && content[0].Type == "tool_result" && slices.Contains(c.open, content[0].ResultOf) {
		c.open = slices.DeleteFunc(c.open, func(id string) bool { return id == content[0].ResultOf })
		if content[0].IsError && len(content[0].Content) == 0 {
			return errors.New("a tool_result with is_error has no content")
		}
		if err := c.blocks(append(blocks{{Cache: content[0].Cache}}, content[0].Content...)); err != nil {
			return err
		}
		content = content[1:]
	}
	if len(c.open) > 0 {
		return fmt.Errorf("no tool_result comes right after the tool_use %s", strings.Join(c.open, ", "))
	}
	return c.blocks(content)
}

func (c *checker) blocks(content blocks) error {
	for _, b := range content {
		if b.Cache != nil {
			c.marks++
		}
		var source struct{ Type string }
		_ = json.Unmarshal(b.Source, &source) // only images and documents have such a source
		switch {
		case b.Type == "text" && strings.TrimSpace(b.Text) == "":
			return errors.New("a text block is empty")
		case b.Type == "thinking" && b.Signature != sign(b.Thinking), b.Type == "redacted_thinking" && b.Data != redacted:
			return errors.New("a thinking block has been changed")
		case strings.HasSuffix(b.Type, "thinking") && b.Cache != nil:
			return errors.New("a thinking block cannot have cache_control")
		case b.Type == "tool_result":
			return fmt.Errorf("the tool_result %s has no tool_use in the message before", b.ResultOf)
		case source.Type == "file":
			return errors.New("there is no such file")
		case b.Type != "tool_use":
		case !namePattern.MatchString(b.ID) || c.used[b.ID] || !strings.HasPrefix(string(b.Input), "{"):
			return fmt.Errorf("the tool_use %q needs a plain, unique id and an object as its input", b.ID)
		default:
			c.used[b.ID], c.open = true, append(c.open, b.ID)
		}
	}
	return nil
}
