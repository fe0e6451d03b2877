package backend

// Logged is a failure to start that has left more in the sandbox's directory than its
// message holds. The directory is then kept, for paddock logs.
type Logged struct{ Err error }

func (e *Logged) Error() string { return e.Err.Error() }
func (e *Logged) Unwrap() error { return e.Err }
