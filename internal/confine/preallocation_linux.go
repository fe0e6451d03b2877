package confine

import "golang.org/x/sys/unix"

// RefusePreallocation leaves writing as the only way to take disk space, which is slow
// enough to be watched. Programs take the error as the cue to write.
func RefusePreallocation() error {
	const (
		punchHole = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
		// XFS's older calls for the same, which every file system answers.
		allocSP, allocSP64, reserveSP, reserveSP64, zeroRange = 0x4030580a, 0x40305824, 0x40305828, 0x4030582a, 0x40305839
	)
	return Filter([]Rule{
		{Call: unix.SYS_FALLOCATE, Errno: unix.EOPNOTSUPP, Tests: []Test{NoneOf(1, punchHole, unix.FALLOC_FL_COLLAPSE_RANGE)}},
		{Call: unix.SYS_IOCTL, Errno: unix.EOPNOTSUPP, Tests: []Test{OneOf(1, allocSP, allocSP64, reserveSP, reserveSP64, zeroRange)}},
	})
}
