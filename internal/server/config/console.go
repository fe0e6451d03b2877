package config

import (
	"errors"
	"net/url"
	"strings"
	"time"
)

// Console says how browsers reach the server.
type Console struct {
	// PublicURL is the address of a proxy in front, or "".
	PublicURL string `toml:"public_url"`
	// SignIn is how long one lasts.
	SignIn Duration `toml:"sign_in"`
	// Apps says whether it shows MCP Apps.
	Apps bool `toml:"apps"`
}

// Origin returns PublicURL as a browser writes it.
func (c Console) Origin() string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(c.PublicURL), "/"), ":443")
}

func (c Console) check() error {
	if u, err := url.Parse(c.Origin()); c.PublicURL != "" && (err != nil || u.Hostname() == "" || c.Origin() != "https://"+u.Host) {
		return errors.New(`console.public_url: must be an https URL with no path, such as "https://paddock.example.com"`)
	}
	// Browsers keep no cookie for longer.
	if c.SignIn < Duration(time.Second) || c.SignIn > Duration(400*24*time.Hour) {
		return errors.New(`console.sign_in: must be from "1s" to "400d"`)
	}
	return nil
}
