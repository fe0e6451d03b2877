// Package conformance holds every back end to what Paddock promises. Its tests
// drive the real binary, as a user would, against real sandboxes.
//
// The suite runs itself again in a network namespace of its own, so nothing that
// it sends can leave. Started as root it runs twice: as root, and as an
// unprivileged user. PADDOCK_TEST_USER=root or =user picks one pass,
// PADDOCK_TEST_BIN names a binary to test in place of a fresh build, and
// PADDOCK_TEST_FLAGS adds flags, such as a back end's, to every run.
package conformance
