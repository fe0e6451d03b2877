// Package early does two things while the program is still initialising. Go takes
// packages as soon as their imports are done, so this one comes before net/http and
// all that is built on it, which only the host side needs.
//
// A guest takes on its role here, and never initialises the rest. And "paddock run"
// starts its guest here, so that the two processes get ready side by side.
package early

import (
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/backend/native"
	"github.com/paddock/paddock/internal/guest"
)

// Spare is the guest that has been started ahead, or nil.
var Spare *native.Spare

func init() {
	if role := guest.Role(os.Args); role != nil {
		if err := role(); err != nil {
			fmt.Fprintln(os.Stderr, "paddock:", err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	if len(os.Args) > 2 && os.Args[1] == "run" {
		if binary, err := os.Executable(); err == nil {
			Spare = native.StartSpare(binary)
		}
	}
}
