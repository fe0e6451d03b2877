// Package confine takes away a process's privileges for good: its capabilities,
// its right to gain any, and the system calls and files that it has no use for.
package confine
