//go:build !linux

package tmux

import "errors"

// Main runs only inside a sandbox, which is always Linux.
func Main([]string) (int, error) { return 0, errors.ErrUnsupported }
