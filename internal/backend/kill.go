package backend

// Killable is an Instance whose Stop first gives the guest time to write out its files.
type Killable interface {
	// Kill is Stop without that time. It also hurries a Stop that has begun.
	Kill()
}

// Kill ends an instance at once, whatever its guest does.
func Kill(i Instance) {
	if killable, ok := i.(Killable); ok {
		killable.Kill()
	} else {
		i.Stop()
	}
}
