// Package stress has what the tests of make stress share: small disks, and a
// process's peak memory. It is empty without the build tag stress.
package stress
