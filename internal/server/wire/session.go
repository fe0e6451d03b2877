package wire

import (
	"encoding/json"
	"regexp"
	"strconv"
	"time"
)

// The statuses of a session.
const (
	Idle         = "idle"
	Running      = "running"
	Rescheduling = "rescheduling"
	Terminated   = "terminated"
)

// SessionCore is the part of a session that is stored as it is shown.
type SessionCore struct {
	ID            string     `json:"id"`
	Status        string     `json:"status"`
	Title         *string    `json:"title"`
	EnvironmentID string     `json:"environment_id"`
	VaultIDs      []string   `json:"vault_ids"`
	Metadata      Metadata   `json:"metadata"`
	Budget        *Budget    `json:"budget"`
	CreatedAt     time.Time  `json:"created_at"`
	UpdatedAt     time.Time  `json:"updated_at"`
	ArchivedAt    *time.Time `json:"archived_at"`
}

// Session is an agent's conversation, with its sandbox.
type Session struct {
	SessionCore
	Type      string       `json:"type"`
	Agent     SessionAgent `json:"agent"`
	Resources []Resource   `json:"resources"`
	Stats     SessionStats `json:"stats"`
	Usage     SessionUsage `json:"usage"`
	// OutcomeEvaluations is always empty, and DeploymentID null.
	OutcomeEvaluations []Tagged `json:"outcome_evaluations"`
	DeploymentID       *string  `json:"deployment_id"`
}

// SessionParams creates a session.
type SessionParams struct {
	// Agent is an ID, a reference to a version, or an agent with overrides.
	Agent         json.RawMessage   `json:"agent"`
	EnvironmentID string            `json:"environment_id"`
	Title         *string           `json:"title"`
	Metadata      MetadataPatch     `json:"metadata"`
	Budget        *Budget           `json:"budget"`
	InitialEvents []json.RawMessage `json:"initial_events"`
	Resources     []json.RawMessage `json:"resources"`
	VaultIDs      []string          `json:"vault_ids"`
}

// SessionUpdate changes a session. VaultIDs is refused.
type SessionUpdate struct {
	Title    Field[*string]       `json:"title"`
	Metadata Field[MetadataPatch] `json:"metadata"`
	Agent    json.RawMessage      `json:"agent"`
	Budget   Field[*Budget]       `json:"budget"`
	VaultIDs []string             `json:"vault_ids"`
}

// SessionPage is a page of sessions, which can be left in either direction.
type SessionPage struct {
	Page[Session]
	PrevPage *string `json:"prev_page"`
}

// SessionStats says how long a session has run, and how long it has been there.
type SessionStats struct {
	ActiveSeconds   float64 `json:"active_seconds"`
	DurationSeconds float64 `json:"duration_seconds"`
}

// SessionUsage is what a session has used so far.
type SessionUsage struct {
	ActiveSeconds float64       `json:"active_seconds"`
	Input         int64         `json:"input_tokens"`
	Output        int64         `json:"output_tokens"`
	CacheRead     int64         `json:"cache_read_input_tokens"`
	CacheCreation CacheCreation `json:"cache_creation"`
	// ListCost is absent once a model without a price has been used.
	ListCost *Money `json:"list_cost,omitempty"`
}

// CacheCreation counts the tokens written to a prompt cache, by how long they stay.
type CacheCreation struct {
	FiveMinutes int64 `json:"ephemeral_5m_input_tokens"`
	OneHour     int64 `json:"ephemeral_1h_input_tokens"`
}

// Money is a whole number of cents.
type Money struct {
	Amount   string `json:"amount"`
	Currency string `json:"currency"`
}

// Cents returns an amount of US cents.
func Cents(n int64) *Money { return &Money{strconv.FormatInt(n, 10), "USD"} }

// Budget bounds what a session may cost.
type Budget struct {
	Type        string `json:"type"`
	MaxListCost Money  `json:"max_list_cost"`
}

// Check returns an Invalid for a budget that cannot be used.
func (b *Budget) Check() error {
	switch whole, _ := regexp.MatchString(`^[1-9][0-9]{0,10}$`, b.MaxListCost.Amount); { // the pattern is valid
	case b.Type != "limit":
		return Invalid(`budget.type: must be "limit"`)
	case b.MaxListCost.Currency != "USD":
		return Invalid(`budget.max_list_cost.currency: must be "USD"`)
	case !whole:
		return Invalid(`budget.max_list_cost.amount: must be a number of cents above 0 with at most 11 digits, such as "2500" for $25`)
	}
	return nil
}

// Cents returns the amount of a budget that has passed Check.
func (b *Budget) Cents() int64 {
	n, _ := strconv.ParseInt(b.MaxListCost.Amount, 10, 64)
	return n
}
