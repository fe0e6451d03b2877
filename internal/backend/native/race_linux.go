//go:build race

package native

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

// passOnRaces treats a race that the guest has reported as one of this process:
// the guest has no environment to name a file in, and its log is otherwise dropped.
func passOnRaces(log []byte) {
	if !bytes.Contains(log, []byte("DATA RACE")) {
		return
	}
	for option := range strings.FieldsSeq(os.Getenv("GORACE")) {
		if path, ok := strings.CutPrefix(option, "log_path="); ok && os.WriteFile(path+".guest", log, 0o600) == nil {
			return
		}
	}
	fmt.Fprintf(os.Stderr, "in the guest:\n%s\n", log)
	os.Exit(66) // the race detector's own status
}
