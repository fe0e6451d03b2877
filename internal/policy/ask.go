package policy

import "slices"

// Asks reports whether a person may grant what is denied as Unlisted.
func (n Network) Asks() bool {
	if n.Tenant != nil {
		return n.Tenant.Asks
	}
	return n.Mode.Value == ModeAsk
}

// AllGranted returns the rules as they would be if a person granted all that they can.
// Under a tenant, no answer touches the operator's rules.
func (n Network) AllGranted() Network {
	if n.Tenant != nil {
		tenant := *n.Tenant
		tenant.Unrestricted, n.Tenant = true, &tenant
	} else {
		n.Mode.Value = ModeOpen
	}
	return n
}

// Granting returns the rules with one host that a person has granted.
func (n Network) Granting(rule HostRule, origin Origin) Network {
	if n.Tenant != nil {
		tenant := *n.Tenant
		tenant.Hosts, n.Tenant = append(slices.Clip(tenant.Hosts), rule), &tenant
	} else {
		n.Allow = append(slices.Clip(n.Allow), Setting[HostRule]{Value: rule, Origin: origin})
	}
	return n
}
