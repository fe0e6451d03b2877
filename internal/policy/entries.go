package policy

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Entry is one value of a policy, as text. It is not safe to show unescaped.
type Entry struct {
	Key string
	// Name is set in a table, such as env.set.
	Name, Value string
	Origin      Origin
}

func (e Entry) String() string {
	if e.Name != "" {
		return e.Key + " " + e.Name + "=" + e.Value
	}
	return e.Key + " " + e.Value
}

// Entries lists every value that is set, in the schema's order. A secret is
// given by its source.
func (p *Policy) Entries() []Entry {
	var all []Entry
	for _, f := range p.fields() {
		all = append(all, f.entries()...)
	}
	return all
}

func (f field) entries() []Entry {
	var all []Entry
	add := func(name string, setting reflect.Value) {
		value, origin := setting.Interface().(interface{ parts() (any, Origin) }).parts()
		if f.shape != scalar || origin != (Origin{}) {
			all = append(all, Entry{f.key, name, show(value), origin})
		}
	}
	switch place := reflect.ValueOf(f.place).Elem(); place.Kind() {
	case reflect.Slice:
		for i := range place.Len() {
			add("", place.Index(i))
		}
	case reflect.Map:
		for name, setting := range place.Seq2() {
			add(name.String(), setting)
		}
		slices.SortFunc(all, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	default:
		add("", place)
	}
	return all
}

func (s Setting[T]) parts() (any, Origin) { return s.Value, s.Origin }

func show(value any) string {
	switch v := value.(type) {
	case Secret:
		return showSecret(v)
	case Publish:
		return fmt.Sprintf("%s:%d", v.Host, v.Port)
	case RequestRule:
		if v.Limit > 0 {
			return v.String() + " (only narrows)"
		}
	}
	return fmt.Sprintf("%+v", value)
}

func showSecret(s Secret) string {
	words := []string{s.Env, "from", s.From.String(), "for"}
	for _, host := range s.Hosts {
		words = append(words, host.String())
	}
	if requests := s.Requests; requests.String() != "" {
		words = append(words, requests.String())
	}
	if s.TTL > 0 {
		words = append(words, "(ttl "+s.TTL.String()+")")
	}
	if s.Optional {
		words = append(words, "(optional)")
	}
	return strings.Join(words, " ")
}
