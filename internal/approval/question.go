// Package approval holds a connection while somebody decides on it: a program
// that the policy names, or a person at this terminal or another.
package approval

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"
)

// Answer is a decision on a question.
type Answer string

// The answers.
const (
	// Once allows the connections that are waiting, or else the next one.
	Once Answer = "once"
	// Turn allows the host until EndTurn, which the client of an agent calls.
	Turn Answer = "turn"
	// Sandbox allows the host until the sandbox ends.
	Sandbox Answer = "sandbox"
	// Always also saves the host to the user's policy for the project.
	Always Answer = "always"
	// Deny refuses the host, without asking again, until the sandbox ends.
	Deny Answer = "deny"
)

// Check refuses anything but the answers above.
func (a Answer) Check() error {
	switch a {
	case Once, Turn, Sandbox, Always, Deny:
		return nil
	}
	return fmt.Errorf("%q is not an answer\nuse once, sandbox, always or deny", string(a))
}

// Meaning words an answer for a person.
func (a Answer) Meaning() string {
	return map[Answer]string{Once: "allowed once", Turn: "allowed for this turn", Sandbox: "allowed", Always: "allowed and saved", Deny: "denied"}[a]
}

// State is how far a question has come.
type State string

// The states. A host that is not Waiting can still be granted.
const (
	Waiting    State = "waiting"
	Unanswered State = "unanswered"
	Refused    State = "denied"
)

// Question asks whether a sandbox may reach a host.
type Question struct {
	ID        string `json:"id"`
	Sandbox   string `json:"sandbox"`
	Workspace string `json:"workspace"`
	// Host is normalised, and so safe to show. Port is that of the first request.
	Host     string    `json:"host"`
	Port     uint16    `json:"port"`
	State    State     `json:"state"`
	Requests int       `json:"requests"`
	Asked    time.Time `json:"asked"`
	Expires  time.Time `json:"expires"`
}

// Target is "host:port".
func (q Question) Target() string { return net.JoinHostPort(q.Host, strconv.Itoa(int(q.Port))) }

// Rule is what an answer allows: a name on every port, or an address on one.
func (q Question) Rule() string {
	if _, err := netip.ParseAddr(q.Host); err == nil {
		return q.Target()
	}
	return q.Host
}

// Outcome is how a question was settled.
type Outcome struct {
	// Answer is empty if nobody gave one.
	Answer Answer
	// By says who answered, or why nobody did.
	By string
	// Reason is the approvals command's, if it gave one. It is for the log, and not for the sandbox.
	Reason string
	// ID names the question, for granting the host afterwards.
	ID string
}

// Allowed reports whether the connection may go on.
func (o Outcome) Allowed() bool { return o.Answer != "" && o.Answer != Deny }
