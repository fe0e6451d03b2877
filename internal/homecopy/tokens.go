package homecopy

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/settings"
)

const (
	maxToken = 16 << 10
	// maxLogins bounds the logins in one file that a sandbox can have stored.
	maxLogins  = 64
	maxRetired = 64
)

// A login is the table that some tokens are in. Its tokens travel together.
type login settings.Key

// logins returns those in doc that hold a token.
func (r *round) logins(doc settings.Doc) []login {
	var found []login
	for _, key := range settings.Find(doc, r.Tokens) {
		l := login(key[:len(key)-1])
		known := slices.ContainsFunc(found, func(other login) bool { return slices.Equal(l, other) })
		if !known && len(found) < maxLogins && isToken(settings.Get(doc, key)) {
			found = append(found, l)
		}
	}
	return found
}

// part returns what matches in this login, at its place in an otherwise empty document.
func (l login) part(doc settings.Doc, patterns []settings.Pattern, accept func(any) bool) settings.Doc {
	part := settings.Doc{}
	for _, key := range settings.Find(doc, patterns) {
		if value := settings.Get(doc, key); slices.Equal(login(key[:len(key)-1]), l) && accept(value) {
			settings.Put(part, key, value)
		}
	}
	return part
}

func anything(any) bool { return true }

// isToken accepts nothing that a program could take for a command, a variable
// or a file to read, such as "!id", "$HOME" or "{file:key}".
func isToken(value any) bool {
	switch value := value.(type) {
	case json.Number:
		return len(value) <= 32
	case int64:
		return true
	case string:
		const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+/=:"
		return value != "" && len(value) <= maxToken && strings.Trim(value, plain) == ""
	}
	return false
}

// isDetail also accepts a list of tokens, or a string of them such as OAuth's scope.
func isDetail(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) <= 32 && !slices.ContainsFunc(value, func(item any) bool { return !isToken(item) })
	case string:
		return isToken(strings.ReplaceAll(value, " ", "+"))
	}
	return isToken(value)
}

// onHost reports whether the user's file has this login, or an API key in its place.
func (r *round) onHost(l login) bool {
	return len(l.part(r.host, r.Tokens, isToken)) > 0 ||
		len(l) > 0 && len(l.part(r.host, r.Tokens, anything)) == 0 && len(l.part(r.host, r.Details, anything)) > 0
}

// sharedLogins returns those made inside that the host has nothing in place of.
func (r *round) sharedLogins() settings.Doc {
	all := settings.Doc{}
	for _, l := range r.logins(r.shared) {
		if !r.onHost(l) {
			all = settings.Over(all, r.whole(l, r.shared))
		}
	}
	return all
}

func (r *round) whole(l login, doc settings.Doc) settings.Doc {
	return settings.Over(l.part(doc, r.Details, isDetail), l.part(doc, r.Tokens, isToken))
}

// returnTokens passes on each login that has changed inside and nowhere else.
func (r *round) returnTokens() error {
	if len(r.Tokens) == 0 || r.lent == nil {
		return nil // whatever the copy holds was left by a run that had no login
	}
	offer, lent := r.offer(), settings.Clone(r.lent)
	host, shared := settings.Clone(r.host), r.sharedLogins()
	for _, l := range r.logins(r.inside) {
		was, now := l.part(r.lent, r.Tokens, isToken), l.part(r.inside, r.Tokens, isToken)
		// A login that lacks a token is on its way out, or is not a login.
		if settings.Equal(was, now) || len(settings.Minus(was, now)) > 0 || r.holdsRetired(now) ||
			!settings.Equal(was, l.part(offer, r.Tokens, isToken)) {
			continue
		}
		if !r.onHost(l) {
			shared = settings.Over(settings.Minus(shared, r.whole(l, shared)), r.whole(l, r.inside))
			lent = settings.Over(lent, now)
			continue
		}
		for _, key := range settings.Find(now, r.Tokens) {
			if value := settings.Get(now, key); reflect.TypeOf(value) == reflect.TypeOf(settings.Get(host, key)) {
				settings.Put(host, key, value)
				settings.Put(lent, key, value)
			}
		}
	}
	if err := r.store(r.Source, &r.host, &r.hostData, host); err != nil {
		return err
	}
	if err := r.store(r.sharedFile(), &r.shared, &r.sharedData, shared); err != nil {
		return err
	}
	if settings.Equal(lent, r.lent) {
		return nil
	}
	r.retire(lent)
	r.lent = lent
	return r.save()
}

func (r *round) store(name string, doc *settings.Doc, data *[]byte, next settings.Doc) error {
	if settings.Equal(*doc, next) {
		return nil
	}
	formatted, err := settings.Format(r.Name, next)
	if err == nil {
		err = replaceOutside(name, *data, formatted)
	}
	if err == nil {
		*doc, *data = next, formatted
	}
	return err
}

// retire remembers the tokens that next replaces. A program that still has one in
// memory may save it again, and the provider would no longer take it.
func (r *round) retire(next settings.Doc) {
	current := r.digests(next)
	retired := slices.DeleteFunc(append(r.record.Retired, r.digests(r.lent)...), func(d string) bool { return slices.Contains(current, d) })
	r.record.Retired = retired[max(0, len(retired)-maxRetired):]
}

func (r *round) holdsRetired(doc settings.Doc) bool {
	return slices.ContainsFunc(r.digests(doc), func(d string) bool { return slices.Contains(r.record.Retired, d) })
}

func (r *round) digests(doc settings.Doc) []string {
	var digests []string
	for _, key := range settings.Find(doc, r.Tokens) {
		if token, ok := settings.Get(doc, key).(string); ok && token != "" {
			digests = append(digests, digest(token))
		}
	}
	return digests
}
