package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

type sample struct {
	Name  Field[string]   `json:"name"`
	Tools []sampleTool    `json:"tools"`
	Union json.RawMessage `json:"union"`
	Tags  MetadataPatch   `json:"tags"`
}

type sampleTool struct {
	Limit *int `json:"limit"`
}

func TestDecodeNamesWhatIsWrong(t *testing.T) {
	for body, want := range map[string]string{
		`{"Name": "a"}`:                                      "Name: not supported",
		`{"tools": [{}, {"limits": 1}]}`:                     "tools[1].limits: not supported by this server; the fields here are: limit",
		`{"tools": [{"limit": 1.5}]}`:                        "tools[0].limit: must be a whole number",
		`{"name": 7}`:                                        "name: must be a string",
		`{"tags": {"a": ["a credential"]}}`:                  "tags: has the wrong type",
		`{"tools": {}}`:                                      "tools: must be a list",
		`{"tools": [{}` + strings.Repeat(",{}", 2000) + `]}`: "tools: has more than 2000 items",
		`[]`:                   "the body: must be an object",
		`{} {}`:                "the body: is not valid JSON",
		"{\"name\": \"\xff\"}": "the body: is not UTF-8",
	} {
		if err := Decode([]byte(body), new(sample), ""); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}

func TestDecodeTellsNullFromAbsent(t *testing.T) {
	for body, want := range map[string]Field[string]{
		`{"union": null}`: {}, `{"name": null}`: {Given: true, Null: true}, `{"name": "a"}`: {Given: true, Value: "a"},
	} {
		var got sample
		if err := Decode([]byte(body), &got, ""); err != nil || got.Name != want || got.Union != nil {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
}
