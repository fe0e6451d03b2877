package sample

import "testing"

func TestOnlyNewAndVaryingFieldsMayDiffer(t *testing.T) {
	const old = `{"a": [1, {"b": null}], "size": 1} {}`
	for today, same := range map[string]bool{
		old: true,
		`{"a": [1, {"b": null, "c": 1}], "size": 2} {"d": 1}`: true,
		`{"a": [1, {"b": null}], "size": 1}`:                  false,
		`{"a": [1, {"b": null}]} {}`:                          false,
		`{"a": [1, {}], "size": 1} {}`:                        false,
		`{"a": ["1", {"b": null}], "size": 1} {}`:             false,
		`{"a": [1, {"b": []}], "size": 1} {}`:                 false,
		`{"a": [1, {"b": null}], "size": 1} []`:               false,
		"an error":                                            false,
	} {
		if err := Compare(today, old, "size"); same != (err == nil) {
			t.Errorf("%s: got %v", today, err)
		}
	}
	if Compare("a", "a") != nil || Compare("a", "b") == nil || Compare("a", "") == nil {
		t.Error("text is not compared")
	}
}
