package link

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/seeded"
)

// lastOf gives the largest value of each enumeration.
var lastOf = map[reflect.Type]uint64{
	reflect.TypeFor[plan.MountKind](): uint64(plan.Symlink),
	reflect.TypeFor[plan.CoverKind](): uint64(plan.Replace),
	reflect.TypeFor[Stream]():         uint64(Terminal),
	reflect.TypeFor[Route]():          uint64(Socket),
	reflect.TypeFor[Outcome]():        uint64(Untried),
}

// fill sets every field, so that one which code forgets fails the round trip.
func fill(t *rapid.T, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("link") != "-" {
				fill(t, v.Field(i))
			}
		}
	case reflect.Slice, reflect.Array:
		if n := rapid.IntRange(0, 3).Draw(t, "length"); n > 0 && v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			fill(t, v.Index(i))
		}
	case reflect.String:
		v.SetString(string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")))
	case reflect.Bool:
		v.SetBool(rapid.Bool().Draw(t, "flag"))
	default:
		last, ok := lastOf[v.Type()]
		if !ok {
			last = 1<<v.Type().Bits() - 1
		}
		v.SetUint(rapid.Uint64Max(last).Draw(t, "number"))
	}
}

func anyMessage(t *rapid.T) Message {
	m := kinds[rapid.IntRange(0, len(kinds)-1).Draw(t, "kind")]()
	fill(t, reflect.ValueOf(m).Elem())
	return m
}

func TestMessagesSurviveARoundTrip(t *testing.T) {
	for _, empty := range kinds {
		seeded.Check(t, func(t *rapid.T) {
			sent := empty()
			fill(t, reflect.ValueOf(sent).Elem())
			got, err := decode(encode(nil, sent))
			if err != nil || !reflect.DeepEqual(got, sent) {
				t.Fatalf("sent %#v, got %#v (%v)", sent, got, err)
			}
		})
	}
}

func TestCutOrPaddedMessagesAreRefused(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		data := encode(nil, anyMessage(t))
		for size := range data {
			if m, err := decode(data[:size]); err == nil {
				t.Fatalf("%d of %d bytes gave %#v", size, len(data), m)
			}
		}
		if m, err := decode(append(data, 0)); err == nil {
			t.Fatalf("an extra byte gave %#v", m)
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, empty := range kinds {
		f.Add(encode(nil, empty()))
	}
	f.Add(encode(nil, &Exec{Args: []string{"sh", "\xff"}, Streams: [3]Stream{Terminal}}))
	f.Add([]byte{0, 0xff, 0xff, 0xff, 0xff, 7})
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode(data)
		if err != nil {
			return
		}
		encoded := encode(nil, m)
		again, err := decode(encoded)
		if err != nil || !reflect.DeepEqual(m, again) || len(encoded) > len(data) {
			t.Fatalf("%x gave %#v, and then %#v (%v)", data, m, again, err)
		}
	})
}
