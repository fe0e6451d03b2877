package link

// Hello is the first message of a guest that an engine has started. It asks nothing.
type Hello struct {
	// Env holds the image's own variables.
	Env []string
}

func (m *Hello) code(c *codec) { list(c, &m.Env, text) }
