package view

// addHomeFiles carries out [home].
func (b *builder) addHomeFiles() error { return nil }
