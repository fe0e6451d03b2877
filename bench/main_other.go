//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "bench: the native back end exists only on Linux\nrun this inside a Linux virtual machine")
	os.Exit(1)
}
