package tools

import (
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/tools/spec"
)

// addLimits tells of the limits that were reached during a call or a job, or that have
// ended the sandbox under it.
func (s *Set) addLimits(result *spec.Result, reached []link.Reached) {
	if err := s.box.Err(); errors.Is(err, backend.ErrOutOfMemory) {
		reached = []link.Reached{{Key: sandbox.KeyMemory, Text: err.Error()}}
	} else if errors.Is(err, sandbox.ErrDiskLimit) {
		reached = append(reached, link.Reached{Key: sandbox.KeyDisk, Text: err.Error()})
	}
	for _, limit := range reached {
		if !slices.Contains(result.Limits, limit.Key) {
			result.Limits = append(result.Limits, limit.Key)
			note(result, "%s", strings.Replace(limit.Text, "\n", "; for the user: ", 1))
		}
	}
}
