package review

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
)

// fixedDenial returns why an action is denied whatever a model would say, or "".
func (r *Reviewer) fixedDenial(action Action) string {
	texts := action.texts()
	for i, pattern := range r.deny {
		if slices.ContainsFunc(texts, pattern.MatchString) {
			return fmt.Sprintf("it matches review.deny[%d], %s", i, pattern)
		}
	}
	return ""
}

// texts are what a fixed denial is matched against.
func (a Action) texts() []string {
	if a.Host != "" {
		return []string{a.Host, net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))}
	}
	texts := []string{a.Tool}
	// By tokens, so that an escape hides nothing, and nor does a key that is given twice.
	decoder := json.NewDecoder(bytes.NewReader(a.Input))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, is := token.(string); is {
			texts = append(texts, text)
		}
	}
	return texts
}
