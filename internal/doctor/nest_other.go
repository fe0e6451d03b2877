//go:build !linux

package doctor

import "errors"

func nest() error { return errors.ErrUnsupported }
