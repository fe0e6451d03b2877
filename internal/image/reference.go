package image

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/paddock/paddock/internal/policy"
)

const (
	dockerHub = "docker.io"
	hexDigits = "0123456789abcdef"
	lower     = "abcdefghijklmnopqrstuvwxyz0123456789"
	anyCase   = lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// reference is an image's name, completed as Docker completes it.
type reference struct {
	host, repository string
	// version is a digest if one was written, and otherwise a tag.
	version string
	// short says that no registry was written.
	short bool
}

func parseReference(written string) (reference, error) {
	bad := func(why string) error {
		return errors.New(why + "\nwrite a name such as debian:bookworm or ghcr.io/acme/dev:1, or file:PATH for an archive")
	}
	name, digest, pinned := strings.Cut(written, "@")
	ref := reference{host: dockerHub, version: "latest", short: true}
	if first, rest, ok := strings.Cut(name, "/"); ok && (strings.ContainsAny(first, ".:") || first == "localhost") {
		parsed, err := url.Parse("//" + first)
		if err != nil || !madeOf(first, anyCase+".-:[]") || strings.Trim(parsed.Hostname(), ".") == "" {
			return reference{}, bad("it does not start with a registry's name")
		}
		ref.host, ref.short, name = canonicalHost(first), false, rest
	}
	name, tag, tagged := strings.Cut(name, ":")
	if tagged {
		if !madeOf(tag, anyCase+"_.-") || len(tag) > 128 || tag[0] == '.' || tag[0] == '-' {
			return reference{}, bad("its tag is malformed")
		}
		ref.version = tag
	}
	if pinned {
		if !isDigest(digest) {
			return reference{}, bad("its digest is not sha256: and 64 hexadecimal digits")
		}
		ref.version = digest
	}
	for part := range strings.SplitSeq(name, "/") {
		if !madeOf(part, lower+"._-") || strings.Trim(part, "._-") != part || len(name) > 255 {
			return reference{}, bad("its name is not made of small letters, digits and separators")
		}
	}
	if ref.repository = name; ref.host == dockerHub && !strings.Contains(name, "/") {
		ref.repository = "library/" + name
	}
	return ref, nil
}

func canonicalHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return dockerHub
	}
	return host
}

func (r reference) String() string {
	separator := ":"
	if isDigest(r.version) {
		separator = "@"
	}
	return r.host + "/" + r.repository + separator + r.version
}

// local reports a name that only a build gives: Paddock's own, or one of Podman's.
func (r reference) local() bool {
	return r.host == "localhost" || r.short && r.repository == "library/"+policy.DefaultImage
}

func madeOf(s, alphabet string) bool { return s != "" && strings.Trim(s, alphabet) == "" }

func isDigest(s string) bool {
	sum, ok := strings.CutPrefix(s, "sha256:")
	return ok && len(sum) == 64 && madeOf(sum, hexDigits)
}

func isLoopback(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && addr.IsLoopback()
}
