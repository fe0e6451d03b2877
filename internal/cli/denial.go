package cli

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/layers"
)

// Denial words one for the user, after what has happened to it, such as "denied".
func Denial(what string, d api.Denial) string {
	times := ""
	if d.Count > 1 {
		times = fmt.Sprintf(" (%d times)", d.Count)
	}
	return fmt.Sprintf("%s %s%s: %s\n%s%s", what, d.Target, times, d.Reason, d.Fix, orProfile(d))
}

// orProfile offers the built-in profile that would allow what no rule does.
func orProfile(d api.Denial) string {
	host, service, _ := net.SplitHostPort(d.Target)
	port, _ := strconv.ParseUint(service, 10, 16)
	if profile := layers.ProfileFor(host, uint16(port)); profile != "" && strings.HasPrefix(d.Fix, "allow it with --allow "+host) {
		return ", or the profile: -p " + profile
	}
	return ""
}
