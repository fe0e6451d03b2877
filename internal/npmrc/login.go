package npmrc

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// login gathers the settings of one registry's credential, by name.
type login struct {
	prefix string
	site   Site
	parts  map[string]entry
}

// addCredentials gives a setting that names no registry to fallback, as old
// versions of npm did.
func (c *Config) addCredentials(settings []entry, fallback string) {
	var logins []login
	for _, e := range settings {
		if e.unset != "" {
			c.notice(e.line, "it needs the variable "+text.Escape(e.unset), "set it, or remove the line")
			continue
		}
		given, name := splitKey(e.key)
		prefix := given
		if given == "" {
			prefix = fallback
		}
		address, site, ok := parseSite("https:"+prefix, e.line)
		if !ok || address.User != nil {
			c.notice(e.line, "it does not start with a registry", "write it as //HOST/PATH/:"+name)
			continue
		}
		prefix = prefixOf(address)
		i := slices.IndexFunc(logins, func(l login) bool { return l.prefix == prefix })
		if i < 0 {
			i, logins = len(logins), append(logins, login{prefix, site, map[string]entry{}})
		}
		if _, taken := logins[i].parts[name]; e.value != "" && (given != "" || !taken) {
			logins[i].parts[name] = e
		}
	}
	for _, l := range logins {
		c.addCredential(l)
	}
}

func (c *Config) addCredential(l login) {
	name := "_authToken"
	e, ok := l.parts[name]
	if !ok {
		name = "_auth"
		e, ok = l.parts[name]
	}
	if !ok {
		if e, ok = l.parts["_password"]; !ok {
			return
		}
		password, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(e.value, "="))
		user, named := l.parts["username"]
		if err != nil || !named {
			c.notice(e.line, "a _password needs a username, and has to be in base64", "correct it, or log in again with npm login")
			return
		}
		e.value = basic(user.value, string(password))
	}
	if c.onlyPlain(l) {
		c.notice(e.line, "its registry is served over http://, where others could read it", "use the registry's https:// address")
		return
	}
	l.site.Line = e.line
	paths := []string{l.site.Path}
	for _, r := range c.Registries {
		if r.Host == l.site.Host && r.Port == l.site.Port && strings.HasPrefix(r.Path, l.site.Path) && !slices.Contains(paths, r.Path) {
			paths = append(paths, r.Path)
		}
	}
	c.Credentials = append(c.Credentials, Credential{l.site, l.prefix + ":" + name, func() string { return e.value }, paths})
}

// onlyPlain reports whether the registries on a login's host all use http://.
func (c *Config) onlyPlain(l login) bool {
	found := false
	for _, r := range c.Registries {
		if r.Host != l.site.Host {
			continue
		}
		if !r.Plain && r.Port == l.site.Port {
			return false
		}
		found = found || r.Plain && (r.Port == l.site.Port || r.Port == 80 && l.site.Port == 443)
	}
	return found
}

func (c *Config) notice(line int, why, next string) {
	c.Notices = append(c.Notices, fmt.Sprintf("%d: the login is left out, because %s\n%s", line, why, next))
}
