package vminit

// BlockSize is that of the file systems on an image's disks.
const BlockSize = 4096
