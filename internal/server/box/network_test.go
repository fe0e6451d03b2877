package box

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
)

// sites leads every name to loopback, where a test has its servers.
const sites = `[network]
ca_files = ['ca.pem']
allow = ['a.test', 'b.test', 'mcp.test', 'git.test']
[network.hosts]
'a.test' = '127.0.0.1'
'b.test' = '127.0.0.1'
'mcp.test' = '127.0.0.1'
'git.test' = '127.0.0.1'
'ruled.test' = '127.0.0.1'
'beyond.test' = '127.0.0.1'
[[network.rules]]
host = 'ruled.test'
methods = ['GET']
`

func TestASessionReachesWhatBothSidesAllow(t *testing.T) {
	w := prepare(t)
	hello := func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write([]byte("reached")) }
	port, own := w.serveTLS(hello), w.serveTLS(hello)
	w.config.Port = own
	w.begin(sites)
	const byCeiling, byEnvironment = "the server's policy does not allow it", "allowed_hosts does not name it"
	for _, c := range []struct {
		network Network
		want    map[string]string
	}{
		{Network{Unrestricted: true}, map[string]string{"a.test": "reached", "beyond.test": byCeiling}},
		{Network{}, map[string]string{"a.test": byEnvironment, "mcp.test": byEnvironment}},
		{
			Network{AllowedHosts: []string{"a.test", "b.test:1", "beyond.test"}, AllowMCPServers: true},
			map[string]string{"a.test": "reached", "mcp.test": "reached", "b.test": byEnvironment, "beyond.test": byCeiling},
		},
	} {
		spec, _ := w.session()
		spec.Network, spec.MCPURLs = c.network, []string{fmt.Sprintf("https://mcp.test:%d/mcp", port)}
		a := w.open(spec)
		for host, want := range c.want {
			address := fmt.Sprint(host, ":", port)
			a.want("curl -sS https://"+address, want, "!--allow", "!"+w.dir)
			conn, err := w.Dialer(spec)(t.Context(), "tcp", address)
			if err == nil {
				must(t, conn.Close())
			}
			if (want == "reached") != (err == nil) || err != nil && !errors.Is(err, gateway.ErrDenied) {
				t.Errorf("%+v: the server's own connection to %s gives %v", c.network, host, err)
			}
		}
	}
	spec, _ := w.session()
	spec.Network.Unrestricted = true
	a := w.open(spec)
	a.want(fmt.Sprint("curl -sS https://a.test:", own), byCeiling, "!reached")
	a.want(fmt.Sprint("curl -sSk https://127.0.0.1:", port), "error", "!reached")
	a.want(fmt.Sprint("curl -sS http://beyond.test:", port), "paddock: denied", "environment's networking", "!--allow")
	a.want(fmt.Sprint("curl -sS https://ruled.test:", port), "reached")
	a.want(fmt.Sprint("curl -sS -X PUT https://ruled.test:", port), "no request rule", "!reached", "![[", "!"+w.dir)
	a.want(fmt.Sprintf("for i in {1..300}; do exec {fd}<>/dev/tcp/a.test/%d; done; curl -sS https://a.test:%[1]d", port), "256 connections open", "!reached", "!ulimit")
	for _, address := range []string{fmt.Sprint("a.test:", own), fmt.Sprint("ruled.test:", port), fmt.Sprint("127.0.0.1:", port)} {
		if _, err := w.Dialer(spec)(t.Context(), "tcp", address); !errors.Is(err, gateway.ErrDenied) {
			t.Errorf("the server's own connection to %s gives %v", address, err)
		}
	}
	for host, want := range map[string]string{
		"a.test": "<nil>", "*.test": "<nil>", "ruled.test:443": "<nil>", "*.a.test": "does not allow", "beyond.test": "does not allow",
		"127.0.0.1": "does not allow", "https://a.test": "must be a name", "10.0.0.0/8": "must be a name", "*": "must be a name",
	} {
		wantText(t, host, fmt.Sprint(w.CheckNetwork("ours", Network{AllowedHosts: []string{host}}, "networking")), want)
	}
}

func TestCredentialsChangeInARunningSandbox(t *testing.T) {
	w := prepare(t)
	port := w.serveTLS(func(out http.ResponseWriter, in *http.Request) {
		_, _ = fmt.Fprint(out, "got ", strings.ToUpper(in.Header.Get("X-Key"))) // or it would be masked
	})
	w.begin(sites)
	spec, _ := w.session()
	spec.Network.AllowedHosts, spec.VaultIDs = []string{"a.test", "b.test"}, []string{"vault"}
	w.setVariables(Variable{"KEY", "first-value", []string{"a.test", "mcp.test", "beyond.test"}})
	a := w.open(spec)
	send := func(host, value string) string {
		return fmt.Sprintf(`curl -sS -H "X-Key: %s" https://%s:%d`, value, host, port)
	}
	a.want("OLD=$KEY; env; cat /proc/*/environ", "KEY=paddock", "!first-value")
	a.want(send("a.test", "$KEY"), "got FIRST-VALUE")
	a.want(send("b.test", "$KEY"), "got PADDOCK")
	a.want(send("mcp.test", "$KEY")+";"+send("beyond.test", "$KEY"), "denied mcp.test", "denied beyond.test", "!got")

	w.setVariables(Variable{"KEY", "second-value", []string{"a.test"}}, Variable{"ANY", "third-value", nil})
	a.want(send("a.test", "$OLD")+";"+send("b.test", "$ANY"), "got SECOND-VALUE", "got THIRD-VALUE", "!started anew")
	a.want(send("beyond.test", "$ANY"), "denied", "!got")

	w.setVariables()
	a.want(send("a.test", "$OLD")+"; echo [$KEY$ANY]", "got PADDOCK", "[]")
	w.wantNowhere("first-value", "second-value", "third-value")
}

func TestNothingIsAllowedThatTheCeilingRefuses(t *testing.T) {
	names := []string{"a.test", "x.a.test", "y.x.a.test", "xa.test", "b.test", "localhost", "pypi.org"}
	addrs := []string{"127.0.0.1", "10.1.2.3", "10.9.9.9", "8.8.8.8", "8.8.4.4", "::1", "2600::1", "64:ff9b::a01:203"}
	rules := slices.Concat(names, []string{"*.a.test", "*.test", "*.x.a.test", "127.0.0.1", "10.1.2.3", "8.8.8.8", "[::1]", "10.0.0.0/8", "8.8.0.0/16"})
	const own = 7420
	allowed := 0
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 8))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		some := func(most int) (list []string) {
			for range random.IntN(most + 1) {
				list = append(list, pick(rules...)+pick("", "", ":443", ":80", ":7420"))
			}
			return list
		}
		var p policy.Policy
		set := func(key string, values ...string) {
			for _, value := range values {
				must(t, p.Set(key, value, policy.Origin{Source: "test"}))
			}
		}
		set("network.mode", pick("open", "allowlist", "allowlist", "none"))
		set("network.allow", some(5)...)
		set("network.deny", some(2)...)
		if random.IntN(2) == 0 {
			set("network.hosts", pick(names[:5]...)+"="+pick(addrs...))
			set("network.rules", fmt.Sprintf(`{host = %q, methods = ["GET"]}`, pick("a.test", "*.a.test", "b.test:443")))
		}
		spec := Spec{
			Network: Network{random.IntN(3) == 0, some(6), random.IntN(2) == 0, random.IntN(2) == 0},
			MCPURLs: []string{"https://" + pick(names...) + "/mcp", "http://" + pick("127.0.0.1:7420", "10.1.2.3")},
		}
		var variables []Variable
		for i, host := range some(3) {
			variables = append(variables, Variable{fmt.Sprint("KEY", i), "a-long-value", []string{host}})
		}
		settings, _, _ := new(secrets).revise(variables, nil)
		ceiling, tenant := p.Network, spec.tenant()
		network, err := networkFor(ceiling, tenant, own)
		must(t, err)
		// The view copies a policy and adds the secrets' hosts.
		network = policy.Merge(&policy.Policy{Network: network}).Network.Allowing(settings)
		for _, host := range slices.Concat(names, addrs) {
			for _, port := range []uint16{80, 443, own} {
				addr, notAddr := netip.ParseAddr(host)
				if pin, pinned := ceiling.Hosts[host]; pinned {
					addr = pin.Value
				} else if notAddr != nil {
					addr = netip.MustParseAddr(pick(addrs...))
				}
				asked := tenant.Unrestricted || slices.ContainsFunc(tenant.Hosts, func(rule policy.HostRule) bool { return rule.Matches(host, port) })
				want := asked && ceiling.DecideAddr(host, addr, port, false).Allowed && (port != own || !addr.IsLoopback())
				got := network.DecideAddr(host, addr, port, false).Allowed
				resolves := network.Decide(host, port).Allowed && (!asked || !ceiling.Decide(host, port).Allowed)
				// The machine may have one of these addresses, and then its port is closed there too.
				if resolves || got && !want || want && !got && port != own || network.DecideHostPort(port).Allowed ||
					network.DecideRequest(host, port, "PUT", "/").Allowed != ceiling.DecideRequest(host, port, "PUT", "/").Allowed {
					t.Fatalf("seed %d: %s at %s:%d is allowed: %v, want %v\n%v\n%+v", seed, host, addr, port, got, want, p.Entries(), spec)
				}
				if got {
					allowed++
				}
			}
		}
	}
	if allowed < 1000 {
		t.Errorf("only %d connections were allowed, which proves little", allowed)
	}
}
