package task

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/text"
)

// How much of a call and of its result is shown as text.
const mostLines, mostColumns = 6, 200

// WriteJSON writes compact JSON as one line that cannot act on a terminal.
func WriteJSON(out io.Writer, data []byte) error {
	var line strings.Builder
	for _, r := range string(data) {
		if unicode.IsGraphic(r) {
			line.WriteRune(r)
			continue
		}
		// Compact JSON has these only in strings.
		for _, unit := range utf16.Encode([]rune{r}) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, line.String()+"\n")
	return err
}

// WriteText writes what the agent says to said, and what it does to done.
func WriteText(said, done io.Writer, e wire.Event) (err error) {
	switch e.Type {
	case wire.AgentMessage:
		_, err = io.WriteString(said, safeProse(textOf(e.Content)))
	case wire.AgentToolUse, wire.AgentMCPToolUse:
		_, err = io.WriteString(done, safeLines("> ", shortened(describe(e))))
	case wire.AgentToolResult, wire.AgentMCPToolResult:
		lead := "  | "
		if e.IsError != nil && *e.IsError {
			lead = "  ! "
		}
		_, err = io.WriteString(done, safeLines(lead, shortened(textOf(e.Content))))
	case wire.ContextCompacted:
		_, err = io.WriteString(done, "* the conversation was shortened\n")
	case wire.SessionError:
		if e.Error.RetryStatus.Type == "retrying" { // the last one is the task's error
			_, err = io.WriteString(done, safeLines("* ", e.Error.Message))
		}
	}
	return err
}

// describe gives a call's whole input.
func describe(call wire.Event) string {
	name := strings.TrimPrefix(call.MCPServerName+"."+call.Name, ".")
	var input map[string]any
	if json.Unmarshal(call.Input, &input) == nil && len(input) == 1 {
		for _, field := range []string{"command", "file_path", "pattern", "url"} {
			if value, is := input[field].(string); is {
				return name + ": " + value
			}
		}
	}
	return name + ": " + string(call.Input)
}

func shortened(whole string) string {
	lines := strings.Split(strings.TrimRight(whole, "\n"), "\n")
	if more := len(lines) - mostLines; more > 1 {
		lines = append(lines[:mostLines], fmt.Sprintf("… and %d more lines", more))
	}
	for i, line := range lines {
		if cut := fmt.Sprintf("%.*s", mostColumns, line); cut != line {
			lines[i] = cut + "…"
		}
	}
	return strings.Join(lines, "\n")
}

// safeLines keeps lines and tabs, and lets nothing else act on a terminal or go unseen.
func safeLines(lead, whole string) string { return escapeLines(lead, whole, "\t") }

// safeProse also keeps the two joiners, with which emoji, Persian and the scripts of India are spelled.
func safeProse(whole string) string { return escapeLines("", whole, "\t\u200c\u200d") }

func escapeLines(lead, whole, kept string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimRight(whole, "\r\n")) {
		out.WriteString(lead)
		for _, r := range strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r") {
			if strings.ContainsRune(kept, r) {
				out.WriteRune(r)
			} else {
				out.WriteString(text.Escape(string(r)))
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}
