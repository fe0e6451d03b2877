package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/text"
)

const liveSource = "paddock set"

// atOnce reports whether a key can change while its sandbox runs.
func atOnce(key string) bool {
	return slices.Contains([]string{
		"network.mode", "network.allow", "network.deny", "network.hosts", "network.rules",
		"network.publish", "network.host_ports", "secrets",
	}, key)
}

// edit is a checked change to a list of live settings.
type edit struct{ api.SetParams }

func newEdit(p api.SetParams) (e edit, err error) {
	p.Key = policy.Canonical(p.Key)
	e = edit{p}
	switch p.Action {
	case api.ActionSet:
		_, err = layerOf("live", []registry.Setting{e.setting()})
	case api.ActionUnset:
		err = policy.CheckKey(p.Key)
	case api.ActionReset:
	default:
		err = fmt.Errorf("%q is not a change to a policy\nuse set, unset or reset", p.Action)
	}
	return e, err
}

func (e edit) setting() registry.Setting {
	return registry.Setting{Source: liveSource, Key: e.Key, Value: e.Value}
}

// alone returns a policy with one setting. One that no longer parses gives an empty
// policy, so that it can still be taken away.
func alone(setting registry.Setting) *policy.Policy {
	p, _ := layerOf("live", []registry.Setting{setting})
	return policy.Merge(p)
}

// takes reports whether the edit removes or replaces a setting.
func (e edit) takes(old registry.Setting) bool {
	switch {
	case e.Action == api.ActionReset:
		return true
	case e.Key != old.Key:
		return false
	case e.Action == api.ActionUnset:
		return e.Value == "" || len(alone(old).Select(e.Key, e.Value)) > 0
	}
	return alone(e.setting()).Supersedes(alone(old))
}

// apply edits a copy of a list, but only for the keys that may change.
func (e edit) apply(settings []registry.Setting, may func(key string) bool) []registry.Setting {
	settings = slices.DeleteFunc(slices.Clone(settings), func(old registry.Setting) bool { return may(old.Key) && e.takes(old) })
	if e.Action == api.ActionSet && may(e.Key) {
		settings = append(settings, e.setting())
	}
	return settings
}

func anyKey(string) bool { return true }

// changes lists what the edit does to some settings. Nothing is marked as waiting.
func (e edit) changes(before []registry.Setting) []api.LiveValue {
	if e.Action == api.ActionSet {
		return []api.LiveValue{liveValue(e.setting(), false)}
	}
	removed := []api.LiveValue{}
	for _, old := range before {
		if value := liveValue(old, true); e.takes(old) && !slices.Contains(removed, value) {
			removed = append(removed, value)
		}
	}
	return removed
}

func liveValue(setting registry.Setting, removed bool) api.LiveValue {
	value := api.LiveValue{Key: setting.Key, Value: setting.Value, Removed: removed}
	for _, entry := range alone(setting).Entries() {
		value.Name, value.Value = entry.Name, entry.Value
	}
	return value
}

// waiting lists how the stored settings differ from those in force.
func waiting(stored, inForce []registry.Setting) []api.LiveValue {
	values := []api.LiveValue{}
	add := func(settings, others []registry.Setting, removed bool) {
		for _, setting := range settings {
			if slices.Contains(others, setting) {
				continue
			}
			value := liveValue(setting, removed)
			if !slices.ContainsFunc(others, func(other registry.Setting) bool { return liveValue(other, removed) == value }) {
				value.Waits = true
				values = append(values, value)
			}
		}
	}
	add(stored, inForce, false)
	add(inForce, stored, true)
	return values
}

// String is for the audit log. It has no variable's value and no secret's source,
// since either may hold what should not be kept there.
func (e edit) String() string {
	value := e.Value
	if one := alone(e.setting()); len(one.Secrets) > 0 {
		value = one.Secrets[0].Value.Env
	} else if e.Key == "env.set" || e.Key == "env.defaults" {
		value, _, _ = strings.Cut(value, "=")
	}
	return strings.TrimSpace(e.Action + " " + e.Key + " " + value)
}

// weaker says where else than in the live layer the values of an unset come from, if
// anywhere, and what can be done about that.
func (e edit) weaker(name string, p *policy.Policy) string {
	entries := slices.DeleteFunc(p.Select(e.Key, e.Value), func(entry policy.Entry) bool { return entry.Origin.Layer == "live" })
	if len(entries) == 0 {
		return ""
	}
	entry := entries[0]
	from, set := text.Escape(entry.Origin.String()), "paddock set "+name
	fix := fmt.Sprintf("remove it from %s, and run paddock restart %s", from, name)
	switch entry.Origin.Layer {
	case "flag":
		fix = fmt.Sprintf("stop the sandbox, and start it without that %s", from)
	case "profile":
		fix = "stop the sandbox, and start it without that profile"
	case "default":
		fix = fmt.Sprintf("give it another value with %s %s VALUE", set, e.Key)
	}
	switch {
	case e.Key == "network.allow":
		fix = fmt.Sprintf("refuse it at once with %s network.deny %s, or %s", set, text.Shell(entry.Value), fix)
	case e.Key == "network.mode" && entry.Origin.Layer != "default":
		fix = fmt.Sprintf("give it another value with %s network.mode MODE", set)
	case e.Key == "secrets":
		fix = fmt.Sprintf("refuse its hosts at once with %s network.deny HOST, or %s", set, fix)
	}
	return fmt.Sprintf("%s %s comes from the %s layer (%s), which paddock set cannot take from\n%s",
		e.Key, text.Escape(cmp.Or(entry.Name, entry.Value)), entry.Origin.Layer, from, fix)
}

// nothingToUnset is the error of an unset that matches no live setting.
func (e edit) nothingToUnset(name string, p *policy.Policy) error {
	return fmt.Errorf("%s", cmp.Or(e.weaker(name, p), fmt.Sprintf("paddock set has given %s no such value\npaddock policy show %s lists what is set", e.Key, name)))
}
