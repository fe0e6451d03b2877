//go:build !linux

package gateway

import "errors"

// Only Linux has splice. Elsewhere the pool lends no pipe, so bytes are copied.
var pipes pipePool

type pipePool struct{}

func (pipePool) take() *pipe         { return nil }
func (pipePool) release(*pipe, bool) {}
func (pipePool) closeIdle()          {}

type pipe struct{}

func (*pipe) fill(int) (int, error)       { return 0, errors.ErrUnsupported }
func (*pipe) drain(int, int) (int, error) { return 0, errors.ErrUnsupported }
