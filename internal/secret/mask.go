package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// spellings lists the ways in which servers commonly repeat a value.
func spellings(value string) []string {
	quoted, _ := json.Marshal(value) // a string always encodes
	inJSON := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)
	inQuery := url.QueryEscape(value)
	forms := []string{
		value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), string(quoted[1 : len(quoted)-1]),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), strings.ReplaceAll(inQuery, "%2F", "/"), url.PathEscape(value),
	}
	// Inside Basic credentials the value starts at any of three offsets. These are
	// the digits that it alone decides.
	for offset := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), value...))
		forms = append(forms, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
	}
	return forms
}

// Masker replaces values with as many asterisks. Redact takes whole texts, and
// Next and End take one stream after another. A nil Masker changes nothing.
type Masker struct {
	redacted
	vault *Vault
	extra [][]byte
	// held is the tail that is kept back, and shown the same with its masks.
	held, shown []byte
	// out is reused for what Next returns.
	out []byte
}

// Masker returns a Masker of the vault's values, also of those read later, or nil
// if there are none.
func (v *Vault) Masker() *Masker {
	if v == nil || v.forms.Load() == nil {
		return nil
	}
	return &Masker{vault: v}
}

// Also masks one more text, which was made from a value.
func (m *Masker) Also(form string) {
	if m != nil {
		m.extra = append(m.extra, []byte(form))
	}
}

func (m *Masker) forms() [][]byte { return append(slices.Clip(*m.vault.forms.Load()), m.extra...) }

// Redact masks a whole text.
func (m *Masker) Redact(s string) string {
	if m == nil {
		return s
	}
	out := []byte(s)
	mask(out, []byte(s), m.forms())
	return string(out)
}

// Next takes a stream's next bytes, and returns those that may be passed on. They
// are valid until the next call.
func (m *Masker) Next(p []byte) []byte {
	if m == nil {
		return p
	}
	forms := m.forms()
	m.held = append(m.held, p...)
	m.out = append(append(m.out[:0], m.shown...), p...)
	mask(m.out, m.held, forms)
	cut := len(m.held)
	for _, form := range forms {
		cut = min(cut, openingAt(m.held, form))
	}
	m.held = append(m.held[:0], m.held[cut:]...)
	m.shown = append(m.shown[:0], m.out[cut:]...)
	return m.out[:cut]
}

// End is Next for the last bytes of a stream, and keeps nothing back.
func (m *Masker) End(p []byte) []byte {
	if m == nil {
		return p
	}
	m.Next(p)
	m.held, m.shown = m.held[:0], m.shown[:0]
	return m.out
}

// Held counts the bytes that are kept back.
func (m *Masker) Held() int {
	if m == nil {
		return 0
	}
	return len(m.held)
}

// mask searches the original, so that one mask cannot break up another match.
func mask(out, original []byte, forms [][]byte) {
	for _, form := range forms {
		for at := 0; ; at++ {
			i := bytes.Index(original[at:], form)
			if i < 0 {
				break
			}
			at += i
			for j := range form {
				out[at+j] = '*'
			}
		}
	}
}

// openingAt returns where a tail of data starts that may grow into form, or
// len(data).
//
// It compares only the first few bytes. A command can see what is kept back, so
// comparing more would let it guess a value byte by byte from a server's echoes.
func openingAt(data, form []byte) int {
	const compared = 4
	lowest := byte('!')
	if bytes.IndexByte(form, ' ') >= 0 {
		lowest = ' '
	}
	at := len(data)
	for i := len(data) - 1; i >= 0 && len(data)-i < len(form) && lowest <= data[i] && data[i] <= '~'; i-- {
		if data[i] == form[0] && bytes.HasPrefix(form, data[i:min(i+compared, len(data))]) {
			at = i
		}
	}
	return at
}
