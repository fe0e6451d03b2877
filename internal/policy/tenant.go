package policy

import "slices"

// Tenant is what a server's client has asked of the network. It only ever takes away: a
// connection needs the consent of both the tenant and the operator's rules. It is never changed.
type Tenant struct {
	// Unrestricted takes nothing away. Otherwise only Hosts are left.
	Unrestricted bool
	Hosts        []HostRule
	// OnWorker says that the operator's rules are a worker's, where an environment has no say.
	OnWorker bool
	// Asks lets a person grant what Hosts leaves out, if the operator's rules allow it.
	Asks bool
}

// TenantRule is the Rule of a denial that is the tenant's own.
const TenantRule = "allowed_hosts"

// Ceiling is what a tenant is told that the operator's rules are. It takes nil for a server's tenant.
func (t *Tenant) Ceiling() string {
	if t != nil && t.OnWorker {
		return "the worker's policy"
	}
	return "the server's policy"
}

// operators returns the operator's rules alone.
func (n Network) operators() Network {
	n.Tenant = nil
	return n
}

// judge adds the tenant's say to the operator's. A tenant is not told the operator's rules,
// nor what a name resolves to.
func (t *Tenant) judge(operators Verdict, host string, port uint16) Verdict {
	if !operators.Allowed {
		return Verdict{Rule: operators.Rule, Origin: operators.Origin, Reason: t.Ceiling() + " does not allow it, whatever the environment says"}
	}
	if !t.Unrestricted && !slices.ContainsFunc(t.Hosts, func(rule HostRule) bool { return rule.Matches(host, port) }) {
		return Verdict{Unlisted: t.Asks, Rule: TenantRule, Reason: "the environment's networking is limited, and its allowed_hosts does not name it"}
	}
	return operators
}
