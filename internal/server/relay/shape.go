package relay

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A shape allows some values of valid JSON. Where it looks into an object, each name must be known, be spelled
// exactly so and come once, which leaves no room for a provider to read the object in another way.
type shape func(value gjson.Result, seen *tally) *fault

// tally counts what an estimate must not take for text.
type tally struct{ media, mediaBytes int }

type fault struct{ path, why string }

func (f *fault) Error() string { return strings.TrimPrefix(f.path, ".") + ": " + f.why }

func (f *fault) under(step string) *fault {
	f.path = step + f.path
	return f
}

// anything is for data that only the model reads, such as a tool's schema.
func anything(gjson.Result, *tally) *fault { return nil }

// plain is a string, a number or a boolean.
func plain(value gjson.Result, _ *tally) *fault {
	if value.Type == gjson.JSON {
		return &fault{why: "must not be an object or a list"}
	}
	return nil
}

// only allows these values, spelled in JSON.
func only(allowed ...string) shape {
	return func(value gjson.Result, _ *tally) *fault {
		if !slices.Contains(allowed, value.Raw) {
			return &fault{why: "may only be " + strings.Join(allowed, " or ")}
		}
		return nil
	}
}

func media(value gjson.Result, seen *tally) *fault {
	seen.media++
	seen.mediaBytes += len(value.Raw)
	return plain(value, seen)
}

var inlineData = regexp.MustCompile(`^data:[\w.+-]+/[\w.+-]+;base64,`)

// dataURL is where any other URL would be fetched by the provider.
func dataURL(value gjson.Result, seen *tally) *fault {
	if !inlineData.MatchString(value.Str) {
		return &fault{why: "must be a data: URL in base64"}
	}
	return media(value, seen)
}

// fields are the shapes of an object's fields, by name.
type fields map[string]shape

// object allows the fields that are named in plains, and those in others. Any of them may be null or left out.
func object(plains string, others fields) shape {
	all := fields{}
	for name := range strings.FieldsSeq(plains) {
		all[name] = plain
	}
	maps.Copy(all, others)
	return func(value gjson.Result, seen *tally) *fault {
		if !value.IsObject() {
			return &fault{why: "must be an object"}
		}
		var had []string
		for name, field := range value.ForEach {
			spelled := name.Raw[1 : len(name.Raw)-1]
			var f *fault
			switch {
			case all[spelled] == nil:
				f = &fault{why: "this field is not passed on"}
			case slices.Contains(had, spelled):
				f = &fault{why: "comes twice"}
			case field.Type != gjson.Null:
				f = all[spelled](field, seen)
			}
			if had = append(had, spelled); f != nil {
				return f.under(fmt.Sprintf(".%.100s", spelled))
			}
		}
		return nil
	}
}

// byType chooses among objects by their field "type". The kind "" is for one that has none.
func byType(kinds fields) shape {
	return func(value gjson.Result, seen *tally) *fault {
		if !value.IsObject() {
			return &fault{why: "must be an object"}
		}
		kind := value.Get("type")
		if chosen := kinds[kind.Str]; chosen != nil && (kind.Str != "" || kind.Type == gjson.Null) {
			return chosen(value, seen)
		}
		return &fault{path: ".type", why: fmt.Sprintf("%.100q is not passed on", kind.String())}
	}
}

func list(each shape) shape {
	return func(value gjson.Result, seen *tally) *fault {
		if !value.IsArray() {
			return &fault{why: "must be a list"}
		}
		for index, item := range value.ForEach {
			if f := each(item, seen); f != nil {
				return f.under(fmt.Sprintf("[%d]", index.Int()))
			}
		}
		return nil
	}
}

func textOr(other shape) shape {
	return func(value gjson.Result, seen *tally) *fault {
		if value.Type == gjson.String {
			return nil
		}
		return other(value, seen)
	}
}

// needing also requires one of the named fields.
func needing(whole shape, names ...string) shape {
	return func(value gjson.Result, seen *tally) *fault {
		if f := whole(value, seen); f != nil {
			return f
		}
		if !slices.ContainsFunc(names, func(name string) bool { return value.Get(name).Type != gjson.Null }) {
			return &fault{why: "needs " + strings.Join(names, " or ")}
		}
		return nil
	}
}
