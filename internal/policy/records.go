package policy

import (
	"fmt"
	"slices"
)

// record is one table of a list such as [[secrets]], while it is being read.
type record struct {
	// fields have full keys, such as "secrets.env".
	fields []field
	// finish checks the table as a whole, and adds it to the policy.
	finish func() error
}

// recordsOf binds a list of tables. begin returns the keys of a new table, and a
// function that makes its value once they have been read. If identity is set, a
// later layer's table replaces an earlier one that has the same.
func recordsOf[T any](place *[]Setting[T], identity func(T) string, begin func() ([]field, func() (T, error))) storage {
	same := func(value T) func(Setting[T]) bool {
		return func(earlier Setting[T]) bool { return identity != nil && identity(earlier.Value) == identity(value) }
	}
	open := func(origin Origin) record {
		fields, build := begin()
		return record{fields, func() error {
			value, err := build()
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(*place, same(value)); i >= 0 {
				return fmt.Errorf("%s is already given on line %d\nremove one of the two", quote(identity(value)), (*place)[i].Origin.Line)
			}
			*place = append(*place, Setting[T]{value, origin})
			return nil
		}}
	}
	absorb := func(other storage) {
		for _, later := range *other.place.(*[]Setting[T]) {
			*place = append(slices.DeleteFunc(*place, same(later.Value)), later)
		}
	}
	return storage{shape: records, absorb: absorb, open: open, place: place}
}

// values strips a list of its origins.
func values[T any](settings []Setting[T]) []T {
	var list []T
	for _, setting := range settings {
		list = append(list, setting.Value)
	}
	return list
}

func missingKey(key, example string) error {
	return fmt.Errorf("the key %s is missing or empty\nadd it, like this: %[1]s = %s", key, example)
}
