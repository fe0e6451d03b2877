package policy

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// addInline adds one table to a list of tables, from TOML such as { a = 1 }.
func (f field) addInline(value string, origin Origin) error {
	const source = "value"
	example := strings.TrimSuffix(strings.TrimPrefix(f.example, "["), "]")
	// The value is not repeated, since a secret may have been put into it.
	notOne := fmt.Errorf("%s takes one inline TOML table\nwrite it in quotes, like this: '%s'", f.key, example)
	if !strings.HasPrefix(strings.TrimSpace(value), "{") {
		return notOne
	}
	parsed, err := Parse([]byte(f.key+" = ["+value+"]"), origin.Layer, source)
	if err != nil {
		_, why, _ := strings.Cut(err.Error(), ": ") // without the line
		return errors.New(why)
	}
	if entries := parsed.Entries(); len(entries) != 1 || entries[0].Key != f.key {
		return notOne
	}
	added, _ := findField(parsed.fields(), f.key)
	reflect.ValueOf(added.place).Elem().Index(0).FieldByName("Origin").Set(reflect.ValueOf(origin))
	f.absorb(added.storage)
	return nil
}

// CheckKey refuses a key that no policy has.
func CheckKey(key string) error {
	fields := new(Policy).fields()
	if _, ok := findField(fields, key); !ok {
		return unknownKey(fields, key)
	}
	return nil
}

// Supersedes reports whether a policy with one value leaves another such policy
// nothing to add: it repeats that value, or takes its place.
func (p *Policy) Supersedes(earlier *Policy) bool {
	both := Merge(earlier, p).Entries()
	return len(both) == 1 || len(both) == 2 && both[0].String() == both[1].String()
}

// Select returns the values of a key that a user means by some text: a whole value,
// or the name of a table's entry, a secret's variable, a rule's host or a mount's
// place. The empty text means them all.
func (p *Policy) Select(key, which string) []Entry {
	f, ok := findField(p.fields(), key)
	if !ok {
		return nil
	}
	var whole Policy
	_ = whole.Set(key, which, Origin{Source: "value"}) // it may be only a name
	var selected []Entry
	for i, entry := range f.entries() {
		same := func(other Entry) bool { return other.String() == entry.String() }
		if which == "" || slices.ContainsFunc(whole.Entries(), same) || p.isCalled(entry, i, which) {
			selected = append(selected, entry)
		}
	}
	return selected
}

// isCalled reports whether the i-th entry of its key goes by a name.
func (p *Policy) isCalled(entry Entry, i int, name string) bool {
	switch entry.Key {
	case "secrets":
		return p.Secrets[i].Value.Env == name
	case "mounts":
		return p.Mounts[i].Value.At == name
	case "network.rules":
		host, err := ParseHostRule(name)
		return err == nil && p.Network.Rules[i].Value.Host == host
	case "network.hosts":
		host, err := NormalizeHost(name)
		return err == nil && entry.Name == host
	}
	return entry.Name == name
}
