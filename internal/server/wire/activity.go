package wire

import "time"

// AskUnlistedKey is the key of a session's metadata that stands in for its environment's Networking.AskUnlisted.
const AskUnlistedKey = "paddock_ask_unlisted"

// The statuses of a NetworkApproval.
const (
	ApprovalWaiting    = "waiting"
	ApprovalUnanswered = "unanswered"
	ApprovalAnswered   = "answered"
	ApprovalWithdrawn  = "withdrawn"
)

// The answers to a NetworkApproval.
const (
	AllowOnce       = "once"
	AllowForSession = "session"
	DenyForSession  = "deny"
)

// NetworkApproval asks a person whether a session may reach a host and port. Its JSON is a stored format.
type NetworkApproval struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	SessionID string `json:"session_id"`
	// Host is an address, or a name in lower-case ASCII.
	Host string `json:"host"`
	Port uint16 `json:"port"`
	// Source is what has first asked.
	Source string `json:"source"`
	// Secrets names the credentials that the sandbox could send there.
	Secrets []string `json:"secrets"`
	Status  string   `json:"status"`
	Answer  *string  `json:"answer"`
	// AnsweredBy is a key's ID.
	AnsweredBy *string    `json:"answered_by"`
	AnsweredAt *time.Time `json:"answered_at"`
	CreatedAt  time.Time  `json:"created_at"`
	ExpiresAt  time.Time  `json:"expires_at"`
}

// ApprovalAnswer answers a NetworkApproval.
type ApprovalAnswer struct {
	Answer string `json:"answer"`
}

// What makes a session's connections.
const (
	FromSandbox    = "sandbox"
	FromWebFetch   = WebFetch
	FromMCP        = "mcp"
	FromRepository = "repository"
)

// The results in a HostUse, and in a SecretUse.
const (
	HostReached = "reached"
	HostDenied  = "denied"
	HostFailed  = "failed"

	SecretSent     = "sent"
	SecretWithheld = "withheld"
	SecretFailed   = "failed"
)

// Who decides on a connection.
const (
	ByEnvironment  = "environment"
	ByServerPolicy = "server_policy"
	ByApproval     = "approval"
	ByAgent        = "agent"
	ByResource     = "resource"
	ByGateway      = "gateway"
)

// Tally says how often something has happened, and when.
type Tally struct {
	Count   int64     `json:"count"`
	FirstAt time.Time `json:"first_at"`
	LastAt  time.Time `json:"last_at"`
}

// HostUse sums up a session's connections that were alike. Its JSON is a stored format.
type HostUse struct {
	// Target is host:port, or empty in the entry for all that did not fit.
	Target    string `json:"target"`
	Result    string `json:"result"`
	Source    string `json:"source"`
	DecidedBy string `json:"decided_by"`
	// Rule is never one of the operator's.
	Rule string `json:"rule"`
	// Reason and Remedy are those of the latest that was denied or has failed.
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
	Tally
}

// SecretUse sums up the requests to one host that asked for a secret. Its JSON is a stored format.
type SecretUse struct {
	// Name is that of a variable or an MCP server, or a repository's URL, as Source tells.
	Name   string `json:"name"`
	Source string `json:"source"`
	// Target is host:port, or empty in the entry for all that did not fit.
	Target string `json:"target"`
	Result string `json:"result"`
	Reason string `json:"reason"`
	Tally
}
