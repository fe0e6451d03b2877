package cli

import (
	"errors"
	"strings"
	"syscall"
	"testing"
)

func TestAFullDiskGetsOneNextStep(t *testing.T) {
	for message, added := range map[string]bool{
		"write a: " + syscall.ENOSPC.Error():               true,
		"write a: " + syscall.EDQUOT.Error():               true,
		"git add: fatal: write error. Out of diskspace":    true,
		"write a: " + syscall.ENOSPC.Error() + "\ndo this": false,
		"write a: " + syscall.EACCES.Error():               false,
	} {
		got := Failure(errors.New(message))
		if rest, whole := strings.CutPrefix(got, message); !whole || strings.HasPrefix(rest, "\nmake room") != added {
			t.Errorf("%q became %q", message, got)
		}
	}
}
