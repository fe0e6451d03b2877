package mcpserver

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

func TestOutputSchemaHasEveryFieldButTheImage(t *testing.T) {
	var schema struct{ Properties map[string]any }
	if err := json.Unmarshal([]byte(outputSchema), &schema); err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[spec.Result]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, listed := schema.Properties[name]; listed == (name == "image" || name == "data") { // no tool that is served has data
			t.Errorf("%s is listed: %t", name, listed)
		}
	}
}
