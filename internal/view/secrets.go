package view

// addSecrets carries out [[secrets]].
func (b *builder) addSecrets() error { return nil }
