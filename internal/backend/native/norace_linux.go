//go:build !race

package native

func passOnRaces([]byte) {}
