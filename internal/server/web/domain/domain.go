// Package domain reads the entries of allowed_domains and blocked_domains, and matches URLs against them.
package domain

import (
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostEntry = 512

// Domain is a name with all its subdomains. Path, which has no final slash, narrows it unless it is empty.
type Domain struct{ Name, Path string }

// Parse reads an entry such as example.com or example.com/blog.
func Parse(entry string) (Domain, bool) {
	host, rest, _ := strings.Cut(entry, "/")
	name, err := policy.NormalizeHost(host)
	_, notAddress := netip.ParseAddr(name)
	rest, badEscape := url.PathUnescape(rest)
	ok := err == nil && notAddress != nil && badEscape == nil && len(entry) <= mostEntry && !strings.ContainsAny(entry, "*?# \t\r\n")
	return Domain{name, strings.TrimSuffix(path.Clean("/"+rest), "/")}, ok
}

func (d Domain) covers(host, at string) bool {
	return strings.HasSuffix("."+host, "."+d.Name) && strings.HasPrefix(path.Clean("/"+at)+"/", d.Path+"/")
}

// Check returns an error, which names the deciding rule, unless a tool's options allow a URL.
func Check(options wire.WebOptions, u *url.URL) error {
	host, err := policy.NormalizeHost(u.Hostname())
	if err != nil {
		return fmt.Errorf("%.200q is not a host name", u.Hostname())
	}
	for _, entry := range options.BlockedDomains {
		if d, ok := Parse(entry); !ok || d.covers(host, u.Path) {
			return fmt.Errorf("%s is denied: the tool's blocked_domains has %s", host, entry)
		}
	}
	for _, entry := range options.AllowedDomains {
		if d, ok := Parse(entry); ok && d.covers(host, u.Path) {
			return nil
		}
	}
	if len(options.AllowedDomains) > 0 {
		return fmt.Errorf("%s is denied: the tool's allowed_domains has only %s", host, strings.Join(options.AllowedDomains, ", "))
	}
	return nil
}

// Both returns options that allow only what a and b both do. some is false if that is nothing.
func Both(a, b wire.WebOptions) (both wire.WebOptions, some bool) {
	both.MaxContentTokens = a.MaxContentTokens
	if own := b.MaxContentTokens; own != nil && (a.MaxContentTokens == nil || *own < *a.MaxContentTokens) {
		both.MaxContentTokens = own
	}
	both.BlockedDomains = union(a.BlockedDomains, b.BlockedDomains)
	both.AllowedDomains = union(within(a.AllowedDomains, b.AllowedDomains), within(b.AllowedDomains, a.AllowedDomains))
	return both, len(both.AllowedDomains) > 0 || len(a.AllowedDomains)+len(b.AllowedDomains) == 0
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// within returns the entries that lie wholly inside one of limits. An empty list is no limit.
func within(entries, limits []string) []string {
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool {
		d, _ := Parse(entry) // it was checked when it was stored
		return Check(wire.WebOptions{AllowedDomains: limits}, &url.URL{Host: d.Name, Path: d.Path}) != nil
	})
}
