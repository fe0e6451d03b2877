package livetree

import "golang.org/x/sys/unix"

// passFlags open a directory that may be passed through but not listed.
const passFlags = dirFlags | unix.O_PATH
