// Package policy parses, layers and evaluates what a sandbox may do.
package policy

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// Origin says where a value was set.
type Origin struct {
	// Layer is "default", "policy", "flag" and so on.
	Layer string
	// Source is the file's path, or the flag's name.
	Source string
	// Line counts from 1, and is 0 outside a file.
	Line int
}

// String gives the origin as it is shown in messages, such as "team.toml:12".
func (o Origin) String() string {
	switch {
	case o.Line > 0:
		return fmt.Sprintf("%s:%d", o.Source, o.Line)
	case o.Source != "":
		return o.Source
	}
	return "the default"
}

// Setting is a value together with its origin, so that every decision can name
// the rule behind it.
type Setting[T any] struct {
	Value  T
	Origin Origin
}

// Policy is one layer, or the result of merging several.
type Policy struct {
	// Extends names the profiles that a layer asks for. In a loaded policy it
	// names all those that were applied.
	Extends   []Setting[string]
	Isolation Isolation
	Workspace Workspace
	Files     Files
	Mounts    []Setting[Mount]
	Network   Network
	Env       Env
	Secrets   []Setting[Secret]
	Approvals Approvals
	Home      Home
	Tools     Tools
	Limits    Limits
}

// Approvals says how questions are asked in ModeAsk.
type Approvals struct {
	Timeout Setting[time.Duration]
	// Command is a program, by its name on PATH or by its path.
	Command Setting[string]
}

// Words splits a Command such as "paddockd review --model M" at its spaces. Any other is one word, since a path may have spaces.
func (a Approvals) Words() []string {
	if strings.HasPrefix(a.Command.Value, "paddockd ") {
		return strings.Fields(a.Command.Value)
	}
	return []string{a.Command.Value}
}

// Files holds paths as the user wrote them, before "~", variables and globs
// are expanded.
type Files struct {
	Read, Write, Readonly, Hide, Unprotect []Setting[string]
}

// Mode says what happens to a connection that no rule names.
type Mode string

// The network modes.
const (
	ModeNone      Mode = "none"
	ModeAllowlist Mode = "allowlist"
	ModeAsk       Mode = "ask"
	ModeOpen      Mode = "open"
)

// Network says what may be reached, and what may reach in.
type Network struct {
	// Tenant is set where these rules are an operator's, and the sandbox is someone else's. No key sets it.
	Tenant *Tenant

	Mode        Setting[Mode]
	Allow, Deny []Setting[HostRule]
	// Hosts pins normalised names to addresses. A pin allows nothing.
	Hosts     map[string]Setting[netip.Addr]
	Rules     []Setting[RequestRule]
	Publish   []Setting[Publish]
	HostPorts []Setting[uint16]
	// Sockets and CAFiles hold paths as the user wrote them.
	Sockets, CAFiles []Setting[string]
	// ProxyResolves leaves name resolution to the upstream proxy.
	ProxyResolves Setting[bool]
	// Model is a child sandbox's, and is reached in every mode. No key sets it, and Merge drops it.
	Model *Endpoint `json:",omitempty"`
}

// HostRule matches destinations by name or by address.
type HostRule struct {
	// Name is normalised, and empty in an address rule.
	Name string
	// Wildcard makes the rule match the names under Name, but not Name.
	Wildcard bool
	Prefix   netip.Prefix
	// Port is 0 for every port.
	Port uint16
	// PublicOnly keeps an allow rule from opening an address that is not public.
	PublicOnly bool
}

// Publish forwards a host address to a port inside.
type Publish struct {
	Host netip.AddrPort
	Port uint16
}

// Env adds to the environment's built-in allowlist.
type Env struct {
	Pass  []Setting[string]
	Set   map[string]Setting[string]
	Files []Setting[string]
	// Defaults are for variables that nothing else gives a value.
	Defaults map[string]Setting[string]
}
