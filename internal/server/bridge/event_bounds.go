package bridge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

func (e *Event) size() int {
	n := 5*longestName + len(e.Text) + len(e.Call.Input)
	for _, image := range e.Images {
		n += len(image.Data)
	}
	return n
}

// bound cuts what can be cut. A call cannot: a person might allow it by the part that is left.
func (e *Event) bound() error {
	for _, name := range []string{e.Thread, e.Parent, e.Call.ID, e.Call.Name, e.Call.Server} {
		if len(name) > longestName {
			return fmt.Errorf("the harness has sent a name of more than %d bytes", longestName)
		}
	}
	if len(e.Call.Input) > longestInput {
		return fmt.Errorf("the harness has made a call of more than %d MiB", longestInput>>20)
	}
	e.Name, e.Text = clip(e.Name, longestName), clip(e.Text, longestText)
	e.Images = slices.DeleteFunc(e.Images[:min(len(e.Images), mostImages)], func(image Image) bool {
		return !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, image.MediaType)
	})
	if e.Kind == ToolStart || e.Kind == Permission {
		input := bytes.ToValidUTF8(bytes.TrimSpace(e.Call.Input), []byte("\uFFFD"))
		switch {
		case !json.Valid(input) || string(input) == "null":
			input = []byte("{}")
		case input[0] != '{':
			input = encode(object{"input": json.RawMessage(input)})
		}
		e.Call.Input = input
	}
	return nil
}

func clip(text string, most int) string {
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "[cut]"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
