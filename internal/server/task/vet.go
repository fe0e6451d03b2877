package task

import (
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// inPlace are the keywords whose schemas apply to the same value, and within those for its parts or for references.
	inPlace = strings.Fields("allOf anyOf oneOf not if then else dependentSchemas dependencies")
	within  = strings.Fields(`properties patternProperties additionalProperties unevaluatedProperties propertyNames
		items prefixItems additionalItems unevaluatedItems contains $defs definitions`)
	// named are those among them that hold a schema for each name.
	named = strings.Fields("dependentSchemas dependencies properties patternProperties $defs definitions")
	types = strings.Fields("object array string number integer boolean null")
)

// parts returns a schema's subschemas under some keywords.
func parts(schema gjson.Result, keywords []string) (all []gjson.Result) {
	for name, value := range schema.ForEach {
		switch {
		case !slices.Contains(keywords, name.Str):
		case value.IsArray() || slices.Contains(named, name.Str):
			for _, part := range value.ForEach {
				all = append(all, part)
			}
		default:
			all = append(all, value)
		}
	}
	return all
}

// vet refuses what the validator takes, but would never be content with or would follow for ever.
func vet(root gjson.Result) error {
	all := []gjson.Result{root}
	for i := 0; i < len(all); i++ {
		all = append(append(all, parts(all[i], inPlace)...), parts(all[i], within)...)
	}
	// A schema is known by its place in the text.
	open, done, names := map[int]bool{}, map[int]bool{}, namesIn(all)
	var circles func(schema gjson.Result) bool
	circles = func(schema gjson.Result) bool {
		if !schema.IsObject() {
			return false
		} else if open[schema.Index] {
			return !done[schema.Index]
		}
		open[schema.Index] = true
		next := slices.Concat(parts(schema, inPlace), names.targets(schema, "$ref"), names.targets(schema, "$dynamicRef"))
		done[schema.Index] = !slices.ContainsFunc(next, circles)
		return !done[schema.Index]
	}
	for _, schema := range all {
		for _, kind := range schema.Get("type").Array() {
			if !slices.Contains(types, kind.Str) {
				return fmt.Errorf("%.100s is not a type; the types are %s", kind.Raw, strings.Join(types, ", "))
			}
		}
		// The validator divides in binary, where 19.99 is no multiple of 0.01.
		if step, is := new(big.Rat).SetString(schema.Get("multipleOf").Raw); is {
			if _, exact := step.Float64(); !exact {
				return fmt.Errorf("a multipleOf of %.100s cannot be checked exactly\nleave it out, or ask for a whole number", schema.Get("multipleOf").Raw)
			}
		}
		if circles(schema) {
			return errors.New("a $ref leads back to itself")
		}
	}
	return nil
}

// names finds schemas by "#anchor", or by the last step of their $id. Under "" are the root and all that have an $id, the outer first.
type names map[string][]gjson.Result

func namesIn(all []gjson.Result) names {
	n, draft7 := names{"": {all[0]}}, strings.Contains(all[0].Get("$schema").Str, "draft-07")
	for _, schema := range all {
		if id := strings.TrimSuffix(schema.Get("$id").Str, "#"); id != "" {
			n[path.Base(id)] = append(n[path.Base(id)], schema)
			// In draft 7, an $id may be just an anchor, and counts for nothing beside a $ref.
			if !strings.Contains(id, "#") && (!draft7 || schema.Get("$ref").Str == "") {
				n[""] = append(n[""], schema)
			}
		}
		for _, keyword := range []string{"$anchor", "$dynamicAnchor"} {
			if anchor := schema.Get(keyword).Str; anchor != "" {
				n["#"+anchor] = append(n["#"+anchor], schema)
			}
		}
	}
	return n
}

// base returns what "#" means in a schema: the nearest around it that has an $id, or else the root.
func (n names) base(schema gjson.Result) (nearest gjson.Result) {
	for _, around := range n[""] {
		if around.Index <= schema.Index && schema.Index < around.Index+len(around.Raw) {
			nearest = around
		}
	}
	return nearest
}

// targets returns the schemas that a schema's reference may mean.
func (n names) targets(schema gjson.Result, keyword string) (found []gjson.Result) {
	reference, bases := schema.Get(keyword), []gjson.Result{n.base(schema)}
	file, fragment, _ := strings.Cut(reference.Str, "#")
	fragment, err := url.PathUnescape(fragment)
	switch {
	case reference.Str == "" || err != nil:
		return nil
	case fragment != "" && fragment[0] != '/':
		return n["#"+fragment]
	case file != "":
		bases = n[path.Base(file)]
	}
	for _, value := range bases {
		for _, step := range strings.Split(fragment, "/")[1:] {
			value = value.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
		}
		found = append(found, value)
	}
	return found
}
