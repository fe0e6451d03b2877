// Package npmrc takes a user's .npmrc apart into what a sandbox may read and the
// credentials that it may not.
package npmrc

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// Site is where a registry is served.
type Site struct {
	// Host is in lower case, without brackets.
	Host string
	Port uint16
	// Path starts and ends with a slash, and is encoded as clients send it.
	Path string
	// Plain says that it is served over http://.
	Plain bool
	Line  int
}

// Credential is a login to a registry.
type Credential struct {
	Site
	// Key is the setting to write a placeholder to. A user name and a password
	// become one _auth, since either of the two may be the secret.
	Key string
	// Value is a function so that printing a Credential cannot show it.
	Value func() string
	// Registries are its own path, and those of the registries beneath it.
	Registries []string
}

// Config is what an .npmrc holds.
type Config struct {
	// Lines are the settings that hold no credential.
	Lines       []string
	Registries  []Site
	Credentials []Credential
	// Notices say why a setting was left out. Each starts with its line.
	Notices []string
}

// Parse reads an .npmrc. A registry that it cannot read is an error, because
// doing without would send private packages' names to the public one. Errors
// start with the line, and never repeat a value.
func Parse(data []byte, getenv func(string) string) (*Config, error) {
	data, err := text.Normalize(data)
	if err != nil {
		return nil, fmt.Errorf("1: %w\nthen run again", err)
	}
	c := new(Config)
	var logins []entry
	fallback := "//registry.npmjs.org/"
	for _, e := range entries(string(data), getenv) {
		_, name := splitKey(e.key)
		switch {
		case e.key == "registry" || name == "registry" && e.key[0] == '@':
			address, err := c.addRegistry(e)
			if err != nil {
				return nil, err
			}
			if e.key == "registry" {
				fallback = prefixOf(address)
			}
			if password, _ := address.User.Password(); address.User != nil {
				login := entry{key: prefixOf(address) + ":_auth", value: basic(address.User.Username(), password), line: e.line}
				logins = append(logins, login)
			}
		case slices.Contains([]string{"_authToken", "_auth", "username", "_password"}, name):
			logins = append(logins, e)
		case strings.EqualFold(name, "registry") && name != "registry" || strings.EqualFold(name, "_authToken"):
			c.Notices = append(c.Notices, fmt.Sprintf("%d: %s is left out, as npm leaves it out\nspell it registry or _authToken", e.line, name))
		case harmless(e.key) && e.unset == "" && plain(e.value, " ^~<>=*,:"):
			c.Lines = append(c.Lines, e.key+"="+e.value)
		}
	}
	c.addCredentials(logins, fallback)
	return c, nil
}

// splitKey parts "//host/path/:name" and "@scope:name".
func splitKey(key string) (prefix, name string) {
	i := strings.LastIndexByte(key, ':')
	return key[:max(i, 0)], key[i+1:]
}

func (c *Config) addRegistry(e entry) (*url.URL, error) {
	if e.unset != "" {
		return nil, fmt.Errorf("%d: the registry needs the variable %s\nset it, or remove the line", e.line, text.Escape(e.unset))
	}
	address, site, ok := parseSite(e.value, e.line)
	if !ok || !plain(e.key, "@:~") {
		return nil, fmt.Errorf("%d: the registry is not an http:// or https:// address without a query\ncorrect it, or remove the line", e.line)
	}
	c.Registries = append(c.Registries, site)
	c.Lines = append(c.Lines, e.key+"="+address.Scheme+":"+prefixOf(address))
	return address, nil
}

func parseSite(s string, line int) (*url.URL, Site, bool) {
	address, err := url.Parse(s)
	if err != nil || address.Hostname() == "" || address.RawQuery != "" || address.Fragment != "" {
		return nil, Site{}, false
	}
	site := Site{Host: strings.ToLower(address.Hostname()), Plain: address.Scheme == "http", Port: 443, Line: line}
	site.Path = strings.TrimSuffix(address.EscapedPath(), "/") + "/"
	if site.Plain {
		site.Port = 80
	}
	if given := address.Port(); given != "" {
		port, err := strconv.ParseUint(given, 10, 16)
		if err != nil || port == 0 {
			return nil, Site{}, false
		}
		// npm looks a login up without the default port.
		if uint16(port) == site.Port {
			address.Host = strings.TrimSuffix(address.Host, ":"+given)
		}
		site.Port = uint16(port)
	}
	return address, site, (site.Plain || address.Scheme == "https") && plain(prefixOf(address), "/:[]%@~+")
}

// prefixOf returns the form in which a registry stands before its login's keys.
func prefixOf(address *url.URL) string {
	return "//" + strings.ToLower(address.Host) + strings.TrimSuffix(address.EscapedPath(), "/") + "/"
}

func basic(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// plain reports whether s can be written to an .npmrc as it is.
func plain(s, extra string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune("._-"+extra, r)
	})
}

// harmless reports whether a setting names no path, program, proxy or secret, and
// weakens no check of a server.
func harmless(key string) bool {
	switch key {
	case "always-auth", "audit", "audit-level", "auto-install-peers", "color", "engine-strict",
		"fetch-retries", "fetch-retry-factor", "fetch-retry-maxtimeout", "fetch-retry-mintimeout", "fetch-timeout",
		"fund", "ignore-scripts", "install-links", "install-strategy", "legacy-peer-deps", "lockfile-version",
		"loglevel", "maxsockets", "min-release-age", "minimum-release-age", "node-linker",
		"omit-lockfile-registry-resolved", "package-lock", "prefer-dedupe", "prefer-offline", "prefer-online",
		"progress", "replace-registry-host", "save", "save-exact", "save-prefix", "shamefully-hoist",
		"strict-peer-dependencies", "strict-peer-deps", "update-notifier", "allow-git", "before":
		return true
	}
	return false
}
