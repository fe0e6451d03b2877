// Package api names the methods that a supervisor serves, and their data.
package api

import (
	"time"

	"github.com/paddock/paddock/internal/approval"
)

// The methods.
const (
	// Status returns a SandboxStatus.
	Status = "status"
	// Stop ends the sandbox. It has ended when its lock is free.
	Stop = "stop"
	// Attach returns a Session, and the connection becomes a link that takes
	// commands and dials. The commands that still run when it closes are killed.
	Attach = "attach"
	// Report takes a ReportParams, and returns a SandboxReport.
	Report = "report"
	// Pause stops every process inside until the connection closes.
	Pause = "pause"
	// Questions returns []approval.Question.
	Questions = "approvals.list"
	// Watch sends a line with the same list whenever it changes. Connections
	// are held for an answer as long as it stays open.
	Watch = "approvals.watch"
	// Answer takes an AnswerParams.
	Answer = "approvals.answer"
	// BeginTurn takes a TurnParams.
	BeginTurn = "approvals.begin_turn"
	// EndTurn withdraws the answers that were for a turn.
	EndTurn = "approvals.end_turn"
	// RecordHost takes a HostCommand, and only logs it.
	RecordHost = "approvals.record_host"
	// Hold takes a HoldParams. A Notice line follows for each notice, and the sandbox
	// stops when the last such connection has closed.
	Hold = "hold"
)

// SandboxStatus describes a running sandbox.
type SandboxStatus struct {
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	// Commands counts those that run now.
	Commands int `json:"commands"`
	// Published holds "host address->port" for each published port.
	Published []string `json:"published"`
	// Profiles are those that apply, weakest first.
	Profiles []string `json:"profiles"`
}

// Session names an attachment that is open.
type Session uint64

// ReportParams asks what has happened in a session, or with 0 since the start.
type ReportParams struct {
	Session Session `json:"session"`
	// Path, if set, asks whether that path of the host's is there inside too.
	Path string `json:"path,omitempty"`
}

// Denial sums up the connections to one target that ended for one reason.
type Denial struct {
	Target string `json:"target"`
	Count  int    `json:"count"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

// SandboxReport is what a user should hear when a command has ended.
type SandboxReport struct {
	// Denials were refused. Failures were allowed, but did not work.
	Denials  []Denial `json:"denials"`
	Failures []Denial `json:"failures"`
	// Withheld are requests that went out with a placeholder still in them.
	Withheld []Denial `json:"withheld"`
	// Hidden says in one line what commands cannot see.
	Hidden    string   `json:"hidden"`
	Published []uint16 `json:"published"`
	// ProxyOnly says that traffic could not be captured.
	ProxyOnly bool `json:"proxy_only"`
	PathShown bool `json:"path_shown"`
	// Image is set if the root is one.
	Image string `json:"image,omitempty"`
}

// AnswerParams settles one question.
type AnswerParams struct {
	ID     string          `json:"id"`
	Answer approval.Answer `json:"answer"`
	// By says who answered, for the audit log.
	By string `json:"by,omitempty"`
}

// HostCommand is the outcome of an agent's request to run a command outside the sandbox.
type HostCommand struct {
	Command string `json:"command"`
	Allowed bool   `json:"allowed"`
	// By says who answered, or why nobody did.
	By string `json:"by"`
}

// TurnParams tells the approvals command what the user has asked for.
type TurnParams struct {
	Prompt string `json:"prompt"`
}

// HoldParams ties a sandbox to a client.
type HoldParams struct {
	// Forget leaves only the log, unless the sandbox ends with work or live changes.
	Forget bool `json:"forget"`
}

// Notice is a message for the user.
type Notice struct {
	Notice string `json:"notice"`
}
