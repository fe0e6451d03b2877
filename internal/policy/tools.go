package policy

// toolFields are the keys that set up tools which hold credentials of their own.
func (p *Policy) toolFields() []field { return nil }

// Tools says which of the user's tools are set up inside.
type Tools struct{}
