// Package paddock runs commands in a sandbox that has a project, its toolchains and
// the hosts that a policy allows, but not the user's home, keys or open network.
//
// [LoadPolicy] reads the same layers as the paddock command. [Start] starts a sandbox
// that ends with this program, and [Attach] joins one that "paddock up" has started.
//
// The package never re-executes its caller. What runs as PID 1 inside is the paddock
// binary, which must be of the same release. It is found by [WithBinary], then in
// $PADDOCK_BIN, beside this program, and on PATH.
package paddock
