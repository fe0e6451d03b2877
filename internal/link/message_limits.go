package link

// OutOfMemory says that the kernel has killed for want of memory while a command ran.
// It comes before the command's Exited.
type OutOfMemory struct{ Kills uint64 }

func (m *OutOfMemory) code(c *codec) { number(c, &m.Kills) }
