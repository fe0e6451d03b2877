package vm

func counter() uint64
