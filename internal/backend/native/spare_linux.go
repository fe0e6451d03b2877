package native

// Spare is a guest that was started before anything was known of its sandbox. It
// runs nothing until it is given a plan, and ends with this process.
type Spare struct {
	// started yields once: the guest, or nil if it failed to start.
	started chan *instance
}

// StartSpare returns at once.
func StartSpare(guest string) *Spare {
	s := &Spare{started: make(chan *instance, 1)}
	go func() {
		defer close(s.started)
		i, _ := Backend{Guest: guest}.spawn() // Start tries again, and says why it fails
		s.started <- i
	}()
	return s
}

func (s *Spare) take() *instance {
	if s == nil {
		return nil
	}
	return <-s.started
}

// Close ends the guest if nothing has used it. s may be nil.
func (s *Spare) Close() {
	if i := s.take(); i != nil {
		i.Stop()
	}
}
