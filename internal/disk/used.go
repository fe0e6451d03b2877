package disk

import "time"

// Used returns the bytes that a directory takes, as a Watch counts them. Nothing may be writing to it.
func Used(dir string) (uint64, error) {
	s := &scan{began: time.Now(), seen: map[[2]uint64]bool{}, step: func() {}}
	s.tree(dir)
	return s.total, s.missed
}
