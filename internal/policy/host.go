package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/paddock/paddock/internal/text"
)

const (
	maxName  = 253
	maxLabel = 63
)

// NormalizeHost returns the one spelling of a host that rules are matched
// against: a lower-case ASCII name with no final dot, or a canonical IP address.
// Its errors are one line, and do not repeat the host.
func NormalizeHost(host string) (string, error) {
	if len(host) > maxName*utf8.UTFMax {
		return "", errors.New("the name is too long")
	}
	if strings.Contains(host, ":") {
		addr, err := parseAddr(host)
		if err != nil {
			return "", err
		}
		return addr.String(), nil
	}
	if strings.ContainsFunc(host, func(r rune) bool { return r >= utf8.RuneSelf }) {
		// The strict profile would refuse underscores, which real names hold.
		profile := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false))
		ascii, err := profile.ToASCII(host)
		if err != nil || !utf8.ValidString(host) {
			return "", errors.New("it is not a valid international name")
		}
		host = ascii
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	if addr, err := netip.ParseAddr(host); err == nil && addr.Is4() {
		return addr.String(), nil
	}
	if err := checkName(host); err != nil {
		return "", err
	}
	return host, nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case len(name) > maxName:
		return errors.New("the name is too long")
	}
	var last string
	for label := range strings.SplitSeq(name, ".") {
		switch {
		case label == "":
			return errors.New("the name has an empty label")
		case len(label) > maxLabel:
			return fmt.Errorf("a label is longer than %d characters", maxLabel)
		}
		for _, r := range label {
			if (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' {
				return fmt.Errorf("a name cannot hold %+q", r)
			}
		}
		last = label
	}
	// C resolvers read 0x7f.1 and 2130706433 as addresses, which would carry
	// them past the address rules.
	digits := "0123456789"
	if hex, ok := strings.CutPrefix(last, "0x"); ok {
		last, digits = hex, digits+"abcdef"
	}
	if strings.Trim(last, digits) == "" {
		return errors.New("it ends in a number, but is not an address of four decimal parts")
	}
	return nil
}

// parseAddr reads an IP address, with or without brackets around IPv6.
func parseAddr(s string) (netip.Addr, error) {
	if strings.HasPrefix(s, "[") && strings.HasSuffix(s, "]") && strings.Contains(s, ":") {
		s = s[1 : len(s)-1]
	}
	addr, err := netip.ParseAddr(s)
	switch {
	case err != nil:
		return netip.Addr{}, errors.New("it is not an IP address")
	case addr.Zone() != "":
		return netip.Addr{}, errors.New("an address cannot have a zone")
	}
	return addr.Unmap(), nil
}

func parsePort(s string) (uint16, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%s is not a port\nwrite a number from 1 to 65535", quote(s))
	}
	return uint16(port), nil
}

// quote shows a user's value in a message, shortened if it is long.
func quote(s string) string {
	const limit = 100
	if len(s) > limit {
		s = s[:limit] + "..."
	}
	return `"` + text.Escape(s) + `"`
}
