package policy

import (
	"errors"
	"slices"
	"strings"
	"time"
)

// Secret is a value that the gateway puts into requests in place of a
// placeholder. A policy holds where the value comes from, never the value.
type Secret struct {
	// Env is the variable that holds the placeholder inside.
	Env   string
	From  Source
	Hosts []HostRule
	Requests
	// TTL is how long a value is used before it is read again, or 0 for ever.
	TTL time.Duration
	// Optional leaves the secret out, and its hosts with it, if it has no value.
	Optional bool
	// Also are further requests that it may go with. No key sets them.
	Also []Requests
	// Anywhere lets it go to every host that can be reached. No key sets it.
	Anywhere bool `json:",omitempty"`
	// OverLoopback lets the value go without TLS to a server on the host's loopback. No key sets it.
	OverLoopback bool `json:",omitempty"`
}

// Matches reports whether a secret may go with a request to one of its hosts.
func (s Secret) Matches(method, target string) bool {
	return s.Requests.Matches(method, target) || slices.ContainsFunc(s.Also, func(r Requests) bool { return r.Matches(method, target) })
}

// The kinds of Source.
const (
	FromEnv     = "env"
	FromFile    = "file"
	FromCommand = "command"
)

// Source says where the host finds a secret's value.
type Source struct{ Kind, Ref string }

func (s Source) String() string { return s.Kind + ":" + s.Ref }

// Covers reports whether a secret may be sent to a normalised host at all.
func (s Secret) Covers(host string, port uint16) bool {
	return s.Anywhere || slices.ContainsFunc(s.Hosts, func(rule HostRule) bool { return rule.Matches(host, port) })
}

// Allowing returns the network with the secrets' hosts allowed, unless they are a tenant's.
func (n Network) Allowing(secrets []Setting[Secret]) Network {
	if n.Tenant != nil {
		return n
	}
	n.Allow = slices.Clip(n.Allow)
	for _, secret := range secrets {
		for _, host := range secret.Value.Hosts {
			n.Allow = append(n.Allow, Setting[HostRule]{host, secret.Origin})
		}
	}
	return n
}

func beginSecret() ([]field, func() (Secret, error)) {
	var (
		env      Setting[string]
		from     Setting[Source]
		hosts    []Setting[HostRule]
		ttl      Setting[time.Duration]
		optional Setting[bool]
	)
	fields, requests := requestFields("secrets")
	fields = append(fields,
		field{"secrets.env", stringType, `"GITHUB_TOKEN"`, scalarOf(&env, parseEnvName)},
		field{"secrets.from", stringType, `"command:gh auth token"`, scalarOf(&from, parseSource)},
		field{"secrets.hosts", stringType, `["api.github.com"]`, listOf(&hosts, parseSite)},
		field{"secrets.ttl", stringType, `"15m"`, scalarOf(&ttl, parseDuration)},
		field{"secrets.optional", boolType, `true`, scalarOf(&optional, parseBool)},
	)
	return fields, func() (Secret, error) {
		switch {
		case env.Value == "":
			return Secret{}, missingKey("env", `"GITHUB_TOKEN"`)
		case from.Value.Kind == "":
			return Secret{}, missingKey("from", `"env:`+env.Value+`"`)
		case len(hosts) == 0:
			return Secret{}, missingKey("hosts", `["api.example.com"]`)
		}
		return Secret{env.Value, from.Value, values(hosts), requests(), ttl.Value, optional.Value, nil, false, false}, nil
	}
}

// parseSource never repeats what it is given: that may be the secret itself.
func parseSource(s string) (Source, error) {
	kind, ref, _ := strings.Cut(s, ":")
	ref = strings.TrimSpace(ref)
	known := kind == FromFile || kind == FromCommand || kind == FromEnv && isEnvName(ref)
	if !known || ref == "" || strings.Contains(ref, "\x00") {
		return Source{}, errors.New("this is not a source\nwrite env:NAME, file:PATH or command:COMMAND; a policy never holds the value itself")
	}
	return Source{kind, ref}, nil
}
