package tools

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// Instructions tell a model what the sandbox allows now. They come from the
// description that commands get, so they hold nothing that a command could not read.
func (s *Set) Instructions() string {
	var d struct {
		Files   struct{ Write, Read, Readonly, Hide []string }
		Network struct {
			Allow, Deny, Rules []string
			HostPorts          []json.Number `json:"host_ports"`
		}
		Secrets []struct {
			Env   string
			Hosts []string
		}
	}
	for _, variable := range s.box.Env() {
		if value, ok := strings.CutPrefix(variable, "PADDOCK_POLICY_JSON="); ok {
			_ = json.Unmarshal([]byte(value), &d) // the lists are then left out
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "These tools work inside a Paddock sandbox. The workspace is %s, and relative paths start there.\n", shorten(text.Escape(s.box.Dir()), 500))
	out.WriteString("When a result says that the sandbox denied something, do not retry it or look for a way round: " +
		"tell the user what was denied and the fix that the result gives. Only they can change the policy.\n")
	switch s.box.Policy().Network.Mode.Value {
	case policy.ModeNone:
		out.WriteString("There is no network, apart from the sandbox's own localhost.\n")
		d.Network.Allow, d.Network.Rules = nil, nil
	case policy.ModeOpen:
		out.WriteString("The public internet can be reached.\n")
	case policy.ModeAsk:
		out.WriteString("A host that is not listed as allowed needs the user's approval, and is denied if nobody can be asked.\n")
	default:
		out.WriteString("Only hosts that are listed as allowed can be reached.\n")
	}
	var ports, secrets []string
	for _, port := range d.Network.HostPorts {
		ports = append(ports, port.String())
	}
	for _, secret := range d.Secrets {
		secrets = append(secrets, "$"+secret.Env+" (for "+strings.Join(secret.Hosts, " ")+")")
	}
	list := func(title string, items []string) { writeList(&out, title, items, s.box.Dir()) }
	list("Allowed hosts", d.Network.Allow)
	list("Allowed requests", d.Network.Rules)
	list("Denied hosts", d.Network.Deny)
	list("The user's ports on localhost", ports)
	list("Placeholders that become real secrets on the way out", secrets)
	list("Writable", d.Files.Write)
	list("Protected from writing", d.Files.Readonly)
	list("Hidden", d.Files.Hide)
	list("Readable", d.Files.Read)
	out.WriteString("The home directory and /tmp are the sandbox's own. The user's other files are not there. " +
		"$PADDOCK_POLICY_JSON has the policy in more detail.\n")
	return s.box.Redact(out.String())
}

func writeList(out *strings.Builder, title string, items []string, workspace string) {
	const room = 600
	var shown []string
	for size := 0; len(shown) < len(items); {
		item := text.Escape(strings.TrimPrefix(items[len(shown)], workspace+"/"))
		if size += len(item) + 2; size > room {
			shown = append(shown, fmt.Sprintf("and %d more", len(items)-len(shown)))
			break
		}
		shown = append(shown, item)
	}
	if len(shown) > 0 {
		fmt.Fprintf(out, "%s: %s\n", title, strings.Join(shown, ", "))
	}
}
