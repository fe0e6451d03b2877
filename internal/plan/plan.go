// Package plan describes a sandbox's file system once every rule is resolved.
// The host side writes a Plan; a back end carries it out and decides nothing.
package plan

import "slices"

// Paths that Paddock itself provides inside every sandbox.
const (
	// RunDir is a read-only directory for Paddock's own files.
	RunDir = "/run/paddock"
	// Binary is the guest program.
	Binary = RunDir + "/paddock"
)

// Plan is the whole file system of one sandbox. It starts as an empty,
// read-only root with /proc, /sys, /dev, /dev/shm and RunDir.
type Plan struct {
	// Mounts are made in order, so a parent comes before what it holds.
	// Missing mount points are created, following no symbolic link.
	Mounts []Mount
	// Covers are applied in order, after all mounts.
	Covers []Cover
	// Workspace is the default working directory.
	Workspace string
}

// MountKind says what a Mount puts at its path.
type MountKind uint8

const (
	// Bind shows the host's Source, with the mounts beneath it.
	Bind MountKind = iota
	// Tmpfs is an empty, private, writable directory.
	Tmpfs
	// File is a read-only file that holds Data.
	File
	// Symlink is a symbolic link to Source.
	Symlink
)

// Mount adds one thing to the sandbox.
type Mount struct {
	Kind MountKind
	// Path is absolute and clean, and passes through no symbolic link.
	Path string
	// Source is, for a Bind, a host path that passes through no symbolic link.
	// The start fails if one has appeared since the plan was made.
	Source string
	Data   []byte
	// Writable lets commands change a Bind.
	Writable bool
	// Private marks a Bind whose Source belongs to the sandbox, as its home
	// does. Only there, and never in the user's own directories, may the back
	// end create mount points, and replace whatever an earlier run left in the
	// way of one.
	Private bool
	// NoExec keeps the files in a Bind or a Tmpfs from being executed.
	NoExec bool
	// Size bounds a Tmpfs, in bytes, unless it is 0.
	Size uint64
}

// CoverKind says how a Cover restricts its path.
type CoverKind uint8

const (
	// Pin stops a path from being renamed or removed. What it holds may change.
	Pin CoverKind = iota
	// ReadOnly pins a path and stops every change to it and beneath it.
	ReadOnly
	// Hide pins a path and makes it neither readable nor writable.
	Hide
	// Replace pins a file and shows Data, read-only, in its place.
	Replace
)

// Strength orders the kinds: where two covers name one path, the stronger holds.
func (k CoverKind) Strength() int { return slices.Index([]CoverKind{Pin, ReadOnly, Replace, Hide}, k) }

// Cover restricts a path that a Mount has made visible. A cover on a path that
// does not exist inside does nothing.
type Cover struct {
	Kind CoverKind
	// Path passes through no symbolic link. If it is one, the link is covered,
	// and its target needs a cover of its own.
	Path string
	Data []byte
}
