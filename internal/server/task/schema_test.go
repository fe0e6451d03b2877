package task

import (
	"strings"
	"testing"
)

func TestSchemaThatCannotBeUsedIsRefusedAtOnce(t *testing.T) {
	for schema, words := range map[string]string{
		"":                                     "empty",
		"\xff\xfe{\x00}\x00":                   "UTF-16",
		"{\n\"type\": \"object\",\n}":          "line 3",
		`{} {}`:                                "not JSON",
		`["type"]`:                             "a JSON object",
		`{"type":"string","type":"object"}`:    "comes twice",
		`{"required":"a"}`:                     "not a JSON Schema",
		`{"properties":{"a":{"type":"text"}}}`: `"text" is not a type`,
		`{"title":"An example","n":7}`:         "any answer would fit",
		`{"name":"a","schema":{"type":"object"}}`:   "any answer would fit",
		`{"items":{"minimum":"1"}}`:                 `"minimum" has a value of the wrong kind (string)`,
		"// mine\n{}":                               "without comments",
		`{"items":{"multipleOf":0.01}}`:             "0.01 cannot be checked",
		`{"$anchor":"a","$ref":"#a"}`:               "leads back",
		`{"$dynamicAnchor":"a","$dynamicRef":"#a"}`: "leads back",
		`{"$id":"https://a.test/s","$ref":"s"}`:     "leads back",
		`{"items":{"$ref":"#/$defs/a%20b"},"$defs":{"a b":{"$ref":"#/$defs/a%20b"}}}`: "leads back",
		`{"pattern":"("}`:                  "pattern",
		`{"$ref":"https://a.test/s.json"}`: "a.test",
		`{"$ref":"#"}`:                     "leads back",
		`{"items":{"$ref":"#/$defs/a.b"},"$defs":{"a.b":{"anyOf":[{"$ref":"#/$defs/c"}]},"c":{"$ref":"#/$defs/a.b"}}}`: "leads back",
		`{"$schema":"http://json-schema.org/draft-04/schema#"}`:                                                        "draft-07",
	} {
		if _, err := ParseSchema([]byte(schema)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", schema, err, words)
		}
	}
}

func TestSchemaReferenceStartsAtTheNearestID(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for schema, circles := range map[string]bool{
		`{"$id":"https://a.test/s","items":{"$id":"t","$ref":"#"}}`:                                                   true,
		`{"$id":"https://a.test/s","items":{"$id":"t","$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/a"}}}}`:        true,
		`{"$id":"https://a.test/s","$ref":"#/$defs/a","$defs":{"a":{"$id":"t","$ref":"#/$defs/a","$defs":{"a":{}}}}}`: false,
		`{` + draft7 + `"$id":"https://a.test/s","items":{"$id":"t","$ref":"#"}}`:                                     false,
		`{` + draft7 + `"$id":"https://a.test/s","items":{"$id":"t","$ref":"#/items"}}`:                               true,
		`{` + draft7 + `"items":{"$id":"#a","allOf":[{"$ref":"#a"}]}}`:                                                true,
	} {
		parsed, err := ParseSchema([]byte(schema))
		if circles != (err != nil) || circles && !strings.Contains(err.Error(), "leads back") {
			t.Errorf("%s: got %v", schema, err)
		} else if !circles {
			if _, err := parsed.Fit("[[7]]"); err != nil {
				t.Errorf("%s: %v", schema, err)
			}
		}
	}
}

func TestSchemaIsReadAsPeopleWriteIt(t *testing.T) {
	for _, field := range []string{
		`"$schema":"http://json-schema.org/draft-07/schema"`, `"$schema":"http://json-schema.org/draft-07/schema#"`,
		`"$schema":"https://json-schema.org/draft/2020-12/schema#"`, `"x-order":1`, `"multipleOf":0.5`,
		`"$ref":"#a","$defs":{"a":{"$anchor":"a"}}`, `"$id":"https://a.test/s","$ref":"t","$defs":{"t":{"$id":"t"}}`,
	} {
		schema, err := ParseSchema([]byte(`{"type":"integer",` + field + `}`))
		if err != nil {
			t.Errorf("%s: %v", field, err)
			continue
		}
		answer, _ := schema.Fit("7")
		if _, err := schema.Fit(`"7"`); string(answer) != "7" || err == nil {
			t.Errorf("%s: got %s for a number, and %v for a string", field, answer, err)
		}
	}
}

func TestAnswerMustFit(t *testing.T) {
	schema, err := ParseSchema([]byte(`{"type":"object","required":["type"],"properties":{"type":{"type":["string","null"]},"more":{"type":"array","items":{"$ref":"#"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for message, want := range map[string]string{
		" { \"type\" : null }\n":                             `{"type":null}`,
		"Here:\n```JSON\r\n{\"type\":\"```\"}\r\n```\nDone.": "{\"type\":\"```\"}",
		`{"type":"a","more":[{"type":"b"}]}`:                 `{"type":"a","more":[{"type":"b"}]}`,
		`{"type":"a","more":[{"type":1}]}`:                   "",
		`{"type":1,"\u0074ype":"a"}`:                         "",
		`{"type":"a"} or so`:                                 "",
		"```\n{\"type\":\"a\"}\n```\nor\n```\n{}\n```":       "",
		"": "",
	} {
		if got, err := schema.Fit(message); string(got) != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %s and %v, want %q", message, got, err, want)
		}
	}
}
