// Probe does, inside a sandbox or outside, the things that a shell cannot. Each
// file adds the actions for one area of the conformance suite.
package main

import (
	"fmt"
	"os"
)

var actions = map[string]func(args []string) error{}

func main() {
	if len(os.Args) < 2 || actions[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: probe ACTION [ARGUMENT...]")
		os.Exit(125) // so that a test cannot take it for a denial
	}
	if err := actions[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}
