package policy

// homeFields are the keys that bring the user's own set-up into the private home.
func (p *Policy) homeFields() []field { return nil }

// Home says what the private home starts with.
type Home struct{}
