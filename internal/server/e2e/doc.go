// Package e2e drives the real paddockd through the official SDKs, with real sandboxes and a scripted model.
//
// PADDOCK_TEST_BIN and PADDOCKD_TEST_BIN name binaries to test, which are otherwise built.
package e2e
