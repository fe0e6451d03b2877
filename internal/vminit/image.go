package vminit

// BlockSize is that of the file systems on an image's disks.
const BlockSize = 4096

// What the init says on the console when the host has refused writes to a lasting layer.
const (
	// LayerNotWritten takes the place of a command's report, and ends the VM.
	LayerNotWritten = "the writable layer cannot be written out"
	// LayerNotWrittenAtStop is for what was written after the last command's end.
	LayerNotWrittenAtStop = "the writable layer was not written out at the stop"
)
