package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// shape says how a key holds its values.
type shape uint8

const (
	scalar shape = iota
	list
	table
	records
)

// valueType is a set of the TOML types that a key's values may have.
type valueType uint8

const (
	stringType valueType = 1 << iota
	integerType
	boolType
	floatType
)

// field is one policy key. Files and flags both reach it as text, so the two
// cannot disagree on what is valid.
type field struct {
	key     string
	types   valueType
	example string
	storage
}

// storage binds a key to its place in a Policy.
type storage struct {
	shape shape
	// add stores one value. Only the entries of a table have a name.
	add func(name, value string, origin Origin) error
	// absorb lays the same key of another policy over this one.
	absorb func(other storage)
	place  any
	// open begins one table of a list of tables.
	open func(Origin) record
	// needsValue refuses an empty list.
	needsValue bool
}

// fields is the schema. It is a function so that it costs nothing at start-up.
func (p *Policy) fields() []field {
	files, network, env := &p.Files, &p.Network, &p.Env
	return slices.Concat([]field{
		{"extends", stringType, `["node"]`, listOf(&p.Extends, parseProfileName)},
		{"files.read", stringType, `["~/notes"]`, listOf(&files.Read, parsePath)},
		{"files.write", stringType, `["~/scratch"]`, listOf(&files.Write, parsePath)},
		{"files.readonly", stringType, `["deploy"]`, listOf(&files.Readonly, parsePath)},
		{"files.hide", stringType, `["secrets"]`, listOf(&files.Hide, parsePath)},
		{"files.unprotect", stringType, `[".env"]`, listOf(&files.Unprotect, parsePath)},
		{"network.mode", stringType, `"allowlist"`, scalarOf(&network.Mode, parseMode)},
		{"network.allow", stringType, `["example.com"]`, listOf(&network.Allow, ParseHostRule)},
		{"network.deny", stringType, `["example.com"]`, listOf(&network.Deny, ParseHostRule)},
		{"network.publish", stringType | integerType, `[3000, "8081:80"]`, listOf(&network.Publish, parsePublish)},
		{"network.host_ports", stringType | integerType, `[5432]`, listOf(&network.HostPorts, parsePort)},
		{"network.sockets", stringType, `["$SSH_AUTH_SOCK"]`, listOf(&network.Sockets, parsePath)},
		{"network.ca_files", stringType, `["corp-root.pem"]`, listOf(&network.CAFiles, parsePath)},
		{"network.proxy_resolves", boolType, `true`, scalarOf(&network.ProxyResolves, parseBool)},
		{"network.hosts", stringType, `{ "db.test" = "127.0.0.1" }`, tableOf(&network.Hosts, parsePinName, parsePinAddr)},
		{"env.pass", stringType, `["NODE_ENV"]`, listOf(&env.Pass, parseEnvPattern)},
		{"env.set", stringType, `{ CI = "1" }`, tableOf(&env.Set, parseEnvName, parseEnvValue)},
		{"env.defaults", stringType, `{ PI_OFFLINE = "1" }`, tableOf(&env.Defaults, parseEnvName, parseEnvValue)},
		{"env.files", stringType, `[".env.test"]`, listOf(&env.Files, parsePath)},
		{"limits.time", stringType, `"30m"`, scalarOf(&p.Limits.Time, parseDuration)},
		{"limits.idle", stringType, `"1h"`, scalarOf(&p.Limits.Idle, parseDuration)},
		{"network.rules", 0, `[{ host = "api.github.com", methods = ["GET"] }]`, recordsOf(&network.Rules, nil, beginRule)},
		{"secrets", 0, `[{ env = "TOKEN", from = "env:TOKEN", hosts = ["example.com"] }]`,
			recordsOf(&p.Secrets, func(s Secret) string { return s.Env }, beginSecret)},
		{"approvals.timeout", stringType, `"60s"`, scalarOf(&p.Approvals.Timeout, parseDuration)},
		{"approvals.command", stringType, `"~/bin/approve"`, scalarOf(&p.Approvals.Command, parsePath)},
	}, p.limitFields(), p.isolationFields(), p.workspaceFields(), p.mountFields(), p.homeFields(), p.toolFields())
}

func scalarOf[T any](place *Setting[T], parse func(string) (T, error)) storage {
	add := func(_, s string, origin Origin) error {
		value, err := parse(s)
		if err == nil {
			*place = Setting[T]{value, origin}
		}
		return err
	}
	absorb := func(other storage) {
		if later := *other.place.(*Setting[T]); later.Origin != (Origin{}) {
			*place = later
		}
	}
	return storage{shape: scalar, add: add, absorb: absorb, place: place}
}

func listOf[T any](place *[]Setting[T], parse func(string) (T, error)) storage {
	add := func(_, s string, origin Origin) error {
		value, err := parse(s)
		if err == nil {
			*place = append(*place, Setting[T]{value, origin})
		}
		return err
	}
	absorb := func(other storage) {
		*place = append(*place, *other.place.(*[]Setting[T])...)
	}
	return storage{shape: list, add: add, absorb: absorb, place: place}
}

func tableOf[T any](place *map[string]Setting[T], parseName func(string) (string, error), parse func(string) (T, error)) storage {
	put := func(name string, entry Setting[T]) {
		if *place == nil {
			*place = map[string]Setting[T]{}
		}
		(*place)[name] = entry
	}
	add := func(name, s string, origin Origin) error {
		name, err := parseName(name)
		if err != nil {
			return err
		}
		value, err := parse(s)
		if err != nil {
			return err
		}
		// TOML cannot see that "A.test" and "a.test" are the same key.
		if earlier, ok := (*place)[name]; ok && origin.Line > 0 && earlier.Origin.Source == origin.Source {
			return fmt.Errorf("%s is already set on line %d\nremove one of the two", quote(name), earlier.Origin.Line)
		}
		put(name, Setting[T]{value, origin})
		return nil
	}
	absorb := func(other storage) {
		for name, entry := range *other.place.(*map[string]Setting[T]) {
			put(name, entry)
		}
	}
	return storage{shape: table, add: add, absorb: absorb, place: place}
}

func parsePath(s string) (string, error) {
	switch {
	case s == "":
		return "", errors.New("the path is empty\nwrite a path, or . for the workspace")
	case strings.Contains(s, "\x00"):
		return "", fmt.Errorf("the path %s holds a NUL byte\nremove it", quote(s))
	}
	return s, nil
}

func parseProfileName(s string) (string, error) {
	if s == "" || s[0] == '-' || strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "" {
		return "", fmt.Errorf("%s is not a profile's name\nuse letters, digits, - and _; paddock profiles lists them", quote(s))
	}
	return s, nil
}

func parseMode(s string) (Mode, error) {
	switch mode := Mode(s); mode {
	case ModeNone, ModeAllowlist, ModeAsk, ModeOpen:
		return mode, nil
	}
	return "", fmt.Errorf("%s is not a network mode\nwrite none, allowlist, ask or open", quote(s))
}

func parseBool(s string) (bool, error) {
	if s != "true" && s != "false" {
		return false, fmt.Errorf("%s is not a boolean\nwrite true or false", quote(s))
	}
	return s == "true", nil
}

func parseDuration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s is not a length of time\nwrite a number above zero with a unit, such as 90s, 30m or 1h30m", quote(s))
	}
	return d, nil
}

func parsePinName(s string) (string, error) {
	const fix = "pin one exact name, such as db.test"
	name, err := NormalizeHost(s)
	if err != nil {
		return "", fmt.Errorf("%s is not a host name: %w\n%s", quote(s), err, fix)
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return "", fmt.Errorf("%s is an address, not a name\n%s", quote(s), fix)
	}
	return name, nil
}

func parsePinAddr(s string) (netip.Addr, error) {
	addr, err := parseAddr(s)
	if err != nil || addr.IsUnspecified() {
		return netip.Addr{}, fmt.Errorf("%s is not an address to connect to\nwrite one IP address with no port, such as 127.0.0.1", quote(s))
	}
	return addr, nil
}

func isEnvName(s string) bool {
	for i, r := range s {
		letter := r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if !letter && (i == 0 || r < '0' || r > '9') {
			return false
		}
	}
	return s != ""
}

func parseEnvName(s string) (string, error) {
	// What follows the sign may be a secret, so it is not shown.
	if name, _, ok := strings.Cut(s, "="); ok {
		return "", fmt.Errorf("%s is followed by a value\ngive the name alone, or set a value with env.set", quote(name))
	}
	if !isEnvName(s) {
		return "", fmt.Errorf("%s is not a variable name\nuse letters, digits and _, and do not start with a digit", quote(s))
	}
	return s, nil
}

// parseEnvPattern takes a name, or a prefix and a star. A bare star would hand
// over every secret in the environment.
func parseEnvPattern(s string) (string, error) {
	if !strings.Contains(s, "*") || strings.Contains(s, "=") {
		return parseEnvName(s)
	}
	if !isEnvName(strings.TrimSuffix(s, "*")) {
		return "", fmt.Errorf("%s is not a pattern of variable names\nwrite a prefix and one * at the end, such as APP_*", quote(s))
	}
	return s, nil
}

func parseEnvValue(s string) (string, error) {
	if strings.Contains(s, "\x00") {
		return "", errors.New("the value holds a NUL byte\nremove it, because a variable cannot carry one")
	}
	return s, nil
}
