package view

// addTools sets up the tools that hold credentials of their own.
func (b *builder) addTools() error { return nil }
