//go:build !linux

package shed

func now() {}
