package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/server/model"
)

var errMalformed = errors.New("the model's answer is not one JSON object with a verdict and a reason")

// readAnswer looks for no verdict inside other text, which might be quoting the request.
func readAnswer(reply model.Reply) (Verdict, error) {
	if reply.Stop != model.EndTurn {
		return Verdict{}, fmt.Errorf("the model's answer has ended with %s", reply.Stop)
	}
	text := strings.TrimSpace(reply.Message.Text())
	if inner, fenced := strings.CutPrefix(text, "```"); fenced {
		text = strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```")
	}
	fields := fieldsOf(text)
	verdict := Verdict{Decision: Decision(fields["verdict"]), Reason: fmt.Sprintf("%.400s", strings.TrimSpace(fields["reason"]))}
	code, known := map[Decision]string{Allow: "", Deny: HighRisk, Defer: Indeterminate}[verdict.Decision]
	if !known || verdict.Reason == "" || len(fields) != 2 {
		return Verdict{}, errMalformed
	}
	verdict.Code = code
	return verdict, nil
}

// fieldsOf returns nil unless the text is an object of strings, with no key twice.
func fieldsOf(text string) map[string]string {
	decoder := json.NewDecoder(strings.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid([]byte(text)) {
		return nil
	}
	fields := map[string]string{}
	for decoder.More() {
		token, _ := decoder.Token() // the text is valid
		key, value := fmt.Sprint(token), ""
		if _, twice := fields[key]; twice || decoder.Decode(&value) != nil {
			return nil
		}
		fields[key] = value
	}
	return fields
}
