// Package spec says what the agent's tools take and what they return. Every way of
// reaching the tools shares it.
package spec

// State says how a call ended. It comes from what happened, never from any text.
type State string

// The states.
const (
	Success State = "success"
	// Error is a tool that could not do what was asked.
	Error       State = "error"
	ExitNonzero State = "exit_nonzero"
	Timeout     State = "timeout"
	Signal      State = "signal"
	// Cancelled is a call that its caller gave up.
	Cancelled State = "cancelled"
	// Rejected is a call that was refused before it did anything: by the policy,
	// for its arguments, or for a limit.
	Rejected State = "rejected"
	// Interrupted is a call that a shutdown or a crash cut short.
	Interrupted State = "interrupted"
)

// Result is the outcome of one call.
type Result struct {
	// ID numbers the sandbox's calls in the order in which they were recorded.
	ID    int64 `json:"id"`
	State State `json:"state"`
	// Text is all that a model needs to read, with the exit status, what was cut and
	// what was denied. It is valid UTF-8.
	Text  string `json:"text"`
	Image *Image `json:"image,omitempty"`
	// Data is what read_bytes has read.
	Data []byte `json:"data,omitempty"`
	// ExitCode is set if a command exited, and Signal, such as "SIGKILL", if one was ended.
	ExitCode *int   `json:"exit_code,omitempty"`
	Signal   string `json:"signal,omitempty"`
	// CutChars counts the characters left out of Text. OutputFile, a path inside
	// the sandbox, then holds the output.
	CutChars   int64  `json:"cut_chars,omitempty"`
	OutputFile string `json:"output_file,omitempty"`
	// NextOffset is where a further page starts, if there is one.
	NextOffset int64    `json:"next_offset,omitempty"`
	Denials    []Denial `json:"denials,omitempty"`
	// Limits are the keys of those that were reached meanwhile. "limits.memory" says
	// that a process was killed for want of memory.
	Limits []string `json:"limits,omitempty"`
	// Job is the background job that the call started or asked about.
	Job string `json:"job,omitempty"`
	// Notices tell of jobs that have ended since the last result.
	Notices []string `json:"notices,omitempty"`
	// Unrecorded says why the result could not be recorded, if it could not.
	Unrecorded string `json:"unrecorded,omitempty"`
}

// Image is a picture that a model can look at.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Denial is something that the policy refused during a call.
type Denial struct {
	// Target is "host:port" or a path.
	Target string `json:"target"`
	Count  int    `json:"count"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}
