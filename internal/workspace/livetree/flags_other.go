//go:build !linux

package livetree

const passFlags = dirFlags
