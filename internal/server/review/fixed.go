package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/policy"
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
		return hostTexts(a.Host, strconv.Itoa(int(a.Port)))
	}
	texts := []string{a.Tool}
	// By tokens, so that an escape hides nothing, and nor does a key that is given twice.
	decoder := json.NewDecoder(bytes.NewReader(a.Input))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if text, is := token.(string); is {
			texts = append(append(texts, text), hostIn(text)...)
		}
	}
	return texts
}

// hostIn returns the host of a URL, such as web_fetch's, so that a pattern for a host holds there too.
func hostIn(text string) []string {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Host == "" {
		return nil
	}
	host, err := policy.NormalizeHost(u.Hostname())
	if err != nil {
		return nil
	}
	return hostTexts(host, cmp.Or(strings.TrimLeft(u.Port(), "0"), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func hostTexts(host, port string) []string { return []string{host, net.JoinHostPort(host, port)} }
