package view

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

const maxDescription = 16 << 10

// describe returns PADDOCK_POLICY_JSON. It is put together by hand, which lets
// it stop at the size limit and spares the start reflection over a struct.
func (b *builder) describe() string {
	if b.Tenant != nil {
		return tenantDescription
	}
	var read, write, ports, sockets, rules, secrets, mounts []string
	for _, mount := range b.orderedMounts() {
		switch {
		case mount.Kind == plan.Tmpfs || mount.Writable:
			write = append(write, mount.Path)
		case mount.Kind == plan.Bind:
			read = append(read, mount.Path)
		}
	}
	readonly := b.Guard.Protected()
	for _, cover := range b.Plan.Covers {
		if cover.Kind == plan.ReadOnly && b.Private.holds(cover.Path) {
			readonly = append(readonly, cover.Path)
		}
	}
	for _, port := range b.Policy.Network.HostPorts {
		ports = append(ports, strconv.Itoa(int(port.Value)))
	}
	for _, socket := range b.Sockets {
		sockets = append(sockets, socket.Inside)
	}
	network := b.Policy.Network
	for _, rule := range network.Rules {
		rules = append(rules, rule.Value.String())
	}
	for _, setting := range b.Policy.Secrets {
		secrets = append(secrets, describeSecret(setting.Value))
	}
	for _, e := range b.extras {
		mounts = append(mounts, describeExtra(e))
	}

	var d description
	d.out = []byte(`{"version":1,"workspace":` + quoteJSON(b.workspace))
	isolation := b.Policy.Isolation
	d.out = append(d.out, `,"backend":`+quoteJSON(cmp.Or(isolation.Backend.Value, policy.BackendNative))...)
	if b.image != "" {
		d.out = append(d.out, `,"image":`+quoteJSON(b.image[:min(len(b.image), 256)])...)
	}
	d.list(`,"files":{"write":`, write, quoteJSON)
	d.list(`,"read":`, read, quoteJSON)
	d.list(`,"readonly":`, readonly, quoteJSON)
	d.list(`,"hide":`, b.hidden, quoteJSON)
	d.out = append(d.out, `},"network":{"mode":`+quoteJSON(string(network.Mode.Value))...)
	d.list(`,"allow":`, hostRules(network.Allow), quoteJSON)
	d.list(`,"deny":`, hostRules(network.Deny), quoteJSON)
	d.list(`,"host_ports":`, ports, func(port string) string { return port })
	d.list(`,"sockets":`, sockets, quoteJSON)
	d.list(`,"rules":`, rules, quoteJSON)
	d.list(`},"secrets":`, secrets, func(object string) string { return object })
	d.list(`,"mounts":`, mounts, func(object string) string { return object })
	return string(d.out) + `,"truncated":` + strconv.FormatBool(d.truncated) + "}"
}

// describeExtra leaves out a source on the host, which means nothing inside.
func describeExtra(e extra) string {
	kind := "host"
	if e.Value.Volume != "" {
		kind = "volume"
	} else if e.Value.Tmpfs {
		kind = "tmpfs"
	}
	return `{"at":` + quoteJSON(e.at) + `,"kind":"` + kind + `","write":` + strconv.FormatBool(e.Value.Write) +
		`,"noexec":` + strconv.FormatBool(e.Value.NoExec) + "}"
}

// describeSecret leaves out the source, which says where the real value lies.
func describeSecret(s policy.Secret) string {
	var hosts []string
	for _, host := range s.Hosts {
		hosts = append(hosts, quoteJSON(host.String()))
	}
	return `{"env":` + quoteJSON(s.Env) + `,"hosts":[` + strings.Join(hosts, ",") + `],"only":` + quoteJSON(s.String()) + "}"
}

type description struct {
	out       []byte
	lists     int
	truncated bool
}

// list adds as many items as fit, leaving some room for each list still to come.
func (d *description) list(key string, items []string, encode func(string) string) {
	const lists, reservedPerList, closing = 11, 1 << 10, 128
	d.lists++
	limit := maxDescription - closing - (lists-d.lists)*reservedPerList
	d.out = append(d.out, key+"["...)
	for i, item := range items {
		item = encode(item)
		if i > 0 {
			item = "," + item
		}
		if len(d.out)+len(item) > limit {
			d.truncated = true
			break
		}
		d.out = append(d.out, item...)
	}
	d.out = append(d.out, ']')
}

func quoteJSON(s string) string {
	quoted, _ := json.Marshal(s) // a string always encodes
	return string(quoted)
}

func hostRules(rules []policy.Setting[policy.HostRule]) []string {
	var names []string
	for _, rule := range rules {
		names = append(names, rule.Value.String())
	}
	return slices.Compact(names)
}
