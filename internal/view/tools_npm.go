package view

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/npmrc"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text"
)

// npmrcFile returns the path of the user's npm settings, or "".
func (b *builder) npmrcFile() string {
	path := cmp.Or(b.getenv("NPM_CONFIG_USERCONFIG"), b.getenv("npm_config_userconfig"), "~/.npmrc")
	if b.hostHome == "" && path[0] == '~' {
		return ""
	}
	return gitrepo.Join(b.workspace, gitrepo.ExpandHome(path, b.hostHome))
}

// addNPM carries out [npm].
func (b *builder) addNPM(hidden hostpath.Tree[policy.Origin]) error {
	path := b.npmrcFile()
	if path == "" {
		return nil
	}
	data, err := b.readToolFile(path, hidden)
	if err != nil || len(data) == 0 {
		return err
	}
	shown := text.Escape(path)
	config, err := npmrc.Parse(data, b.getenv)
	if err != nil {
		return fmt.Errorf("%s:%w", shown, err)
	}
	for _, notice := range config.Notices {
		b.Notify(shown + ":" + notice)
	}
	for _, site := range config.Registries {
		host, origin, err := npmHost(path, site)
		if err != nil {
			return err
		}
		b.Policy.Network.Allow = append(b.Policy.Network.Allow, policy.Setting[policy.HostRule]{Value: host, Origin: origin})
	}
	lines := config.Lines
	for _, credential := range config.Credentials {
		placeholder, err := b.addNPMSecret(path, credential)
		switch {
		case errors.Is(err, secret.ErrShort):
			b.Notify(fmt.Sprintf("%s:%d: the login is left out, because it is too short to mask\nlog in again with npm login", shown, credential.Line))
		case err != nil:
			return err
		default:
			lines = append(lines, credential.Key+"="+placeholder)
		}
	}
	if len(config.Credentials) > 0 && b.visible(path) {
		b.Notify(shown + " is readable inside, with any token that is written in it\nkeep it outside what the read rules show")
	}
	inside := []byte(strings.Join(lines, "\n") + "\n")
	b.provided["NPM_CONFIG_USERCONFIG"] = b.addFile("npmrc", inside)
	b.addHomeFile(".npmrc", inside) // for tools that do not know the variable
	return nil
}

// npmHost returns the rule for a registry. It opens no private address, even one
// that the file spells out.
func npmHost(path string, site npmrc.Site) (policy.HostRule, policy.Origin, error) {
	origin := policy.Origin{Layer: "npmrc", Source: path, Line: site.Line}
	host, err := policy.ParseHostRule(net.JoinHostPort(site.Host, strconv.Itoa(int(site.Port))))
	if err != nil {
		return host, origin, fmt.Errorf("%s: the registry's host is neither a name nor an address\ncorrect it, or remove the line",
			text.Escape(origin.String()))
	}
	host.PublicOnly = true
	return host, origin, nil
}

func (b *builder) addNPMSecret(path string, credential npmrc.Credential) (placeholder string, err error) {
	host, origin, err := npmHost(path, credential.Site)
	if err != nil {
		return "", err
	}
	rule := policy.Secret{Env: "npm:" + credential.Key, Hosts: []policy.HostRule{host}}
	rule.Paths = []string{credential.Path}
	if !b.Policy.Tools.NPM.Publish.Value {
		rule.Methods = []string{"GET", "HEAD"}
		// A login may cover several registries, each with its own address for audits.
		audits := policy.Requests{Methods: []string{"POST"}}
		for _, registry := range credential.Registries {
			audits.Paths = append(audits.Paths, registry+"-/npm/v1/security/advisories/bulk", registry+"-/npm/v1/security/audits")
		}
		rule.Also = []policy.Requests{audits}
	}
	return b.addOwnSecret(policy.Setting[policy.Secret]{Value: rule, Origin: origin}, func() (string, error) { return credential.Value(), nil })
}
