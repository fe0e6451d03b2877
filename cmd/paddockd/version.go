package main

import "github.com/paddock/paddock/internal/cli"

// release is set by the linker, from the Makefile.
var release string

func version() string { return cli.Version(release) }
