// Package srt converts the settings of Anthropic's sandbox runtime to a policy.
// The sandboxes fence and asb use the same keys.
package srt

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// converter takes the keys that it knows out of the settings. What is left has
// no equivalent.
type converter struct {
	source   string
	settings map[string]any
	notes    []string
	err      error
}

// Convert returns a policy in TOML, and one-line notes on whatever differs. The
// notes are in the policy's comments too.
func Convert(data []byte, source string) (toml string, notes []string, err error) {
	settings, err := decode(data, source)
	if err != nil {
		return "", nil, err
	}
	c := &converter{source: source, settings: settings}
	if settings["network"] == nil && settings["filesystem"] == nil {
		return "", nil, fmt.Errorf("%s has neither a network nor a filesystem section\nname a settings file of srt, fence or asb", text.Escape(source))
	}
	body := c.files() + c.network()
	if c.err != nil {
		return "", nil, c.err
	}
	c.noteLeftovers("", settings)
	toml = "# Converted from " + text.Escape(path.Base(source)) + ".\n#\n"
	for _, note := range c.notes {
		toml += "# - " + note + "\n"
	}
	toml += body
	_, err = policy.Parse([]byte(toml), "policy", "the converted policy")
	return toml, c.notes, err
}

func (c *converter) note(format string, args ...any) {
	c.notes = append(c.notes, text.Escape(fmt.Sprintf(format, args...)))
}

func (c *converter) fail(key, problem string) {
	if c.err == nil {
		c.err = fmt.Errorf("%s: %s %s\ncorrect it, and import the file again", text.Escape(c.source), key, text.Escape(problem))
	}
}

// take removes a list of strings from the settings.
func (c *converter) take(section, name string) (list []string) {
	table, ok := c.settings[section].(map[string]any)
	if !ok && c.settings[section] != nil {
		c.fail(section, "is not an object")
	}
	values, ok := table[name].([]any)
	if !ok && table[name] != nil {
		c.fail(section+"."+name, "is not a list")
	}
	delete(table, name)
	for _, value := range values {
		if s, ok := value.(string); ok && s != "" && !strings.Contains(s, "\x00") {
			list = append(list, s)
		} else {
			c.fail(section+"."+name, "holds something that is empty or not a string")
		}
	}
	return list
}

func (c *converter) files() string {
	paths := func(name string) []string {
		list := c.take("filesystem", name)
		for i, p := range list {
			// A rule covers all that is beneath it, and ** would walk the tree.
			if dir, ok := strings.CutSuffix(p, "/**"); ok {
				p = dir + "/"
			}
			list[i] = path.Clean(p)
		}
		return list
	}
	read, write, readonly, hide := paths("allowRead"), paths("allowWrite"), paths("denyWrite"), paths("denyRead")
	c.note("srt lets a command read whatever is not denied; Paddock shows only the workspace, the system, the toolchains and files.read")
	if !slices.Contains(write, ".") {
		c.note("filesystem.allowWrite does not name the workspace, but Paddock makes it writable; -p locked or files.readonly stops that")
	}
	write = slices.DeleteFunc(write, func(p string) bool {
		private := p == "/tmp" || p == "/private/tmp" || p == "/var/tmp"
		if private {
			c.note("filesystem.allowWrite %s is left out: the sandbox has a private one", p)
		}
		return private || p == "." || c.unshowable("allowWrite", p)
	})
	read = slices.DeleteFunc(read, func(p string) bool { return c.unshowable("allowRead", p) })
	readonly = slices.DeleteFunc(readonly, func(p string) bool { return p != "/" && c.unshowable("denyWrite", p) })
	hide = slices.DeleteFunc(hide, func(p string) bool {
		if slices.Contains([]string{"/", "~", "/home", "/Users", "/root"}, p) {
			c.note("filesystem.denyRead %s is left out: your files there are hidden by default, and hide would take the workspace too", p)
			return true
		}
		for _, allowed := range read {
			if allowed == p || strings.HasPrefix(allowed, p+"/") {
				c.note("filesystem.allowRead %s overrides denyRead %s in srt, but hide beats every rule, so it stays hidden", allowed, p)
			}
		}
		return c.unshowable("denyRead", p)
	})
	read = slices.DeleteFunc(read, func(p string) bool { return p == "." })
	if len(read)+len(write) > 0 {
		c.note("a path in files.read or files.write has to exist, or the sandbox does not start")
	}
	return "\n[files]\n" + list("read", read) + list("write", write) + list("readonly", readonly) + list("hide", hide)
}

// unshowable notes a path that no rule can name.
func (c *converter) unshowable(key, p string) bool {
	own := p == "/" || p == "/run" || slices.ContainsFunc([]string{"/proc/", "/sys/", "/dev/"}, func(dir string) bool { return strings.HasPrefix(p+"/", dir) })
	if own {
		c.note("filesystem.%s %s is left out: the sandbox has its own", key, p)
	}
	return own
}

func (c *converter) network() string {
	mode := policy.ModeAllowlist
	var allow, deny []string
	for _, host := range c.take("network", "allowedDomains") {
		switch rule, err := policy.ParseHostRule(host); {
		case host == "*":
			mode = policy.ModeOpen
		case err != nil:
			c.note("network.allowedDomains %q is left out: %s", host, firstLine(err))
		case rule.Name == "localhost" || rule.Prefix.Addr().IsLoopback():
			c.note("network.allowedDomains %s is left out: name the host's ports in network.host_ports", host)
		default:
			allow = append(allow, rule.String())
		}
	}
	for _, host := range c.take("network", "deniedDomains") {
		switch rule, err := policy.ParseHostRule(host); {
		case host == "*":
			mode = policy.ModeNone
		case err != nil: // leaving it out would allow more
			c.fail("network.deniedDomains", "cannot be converted: "+firstLine(err))
		default:
			deny = append(deny, rule.String())
		}
	}
	return "\n[network]\nmode = " + quote(string(mode)) + "\n" + list("allow", allow) + list("deny", deny)
}

// noteLeftovers names keys, and never their values, which may be credentials.
func (c *converter) noteLeftovers(prefix string, settings map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		key := prefix + name
		switch table, _ := settings[name].(map[string]any); key {
		case "$schema":
		case "network", "filesystem":
			c.noteLeftovers(key+".", table)
		case "network.allowUnixSockets", "network.allowAllUnixSockets":
			c.note("%s is not converted: sockets inside always work, and network.sockets relays one of the host's", key)
		case "network.allowLocalBinding":
			c.note("%s is not converted: ports inside always work, and network.publish opens one to the host", key)
		default:
			c.note("%s has no equivalent, and is left out", key)
		}
	}
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func list(key string, values []string) string {
	if len(values) == 0 {
		return ""
	}
	out := key + " = [\n"
	for _, value := range values {
		out += "  " + quote(value) + ",\n"
	}
	return out + "]\n"
}

// quote writes a TOML string that is also safe on a terminal.
func quote(s string) string {
	var out strings.Builder
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, `\U%08X`, r)
		}
	}
	return `"` + out.String() + `"`
}
