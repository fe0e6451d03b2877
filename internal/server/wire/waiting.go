package wire

// WaitingSession is one that has questions for a person.
type WaitingSession struct {
	SessionID string  `json:"session_id"`
	Type      string  `json:"type"`
	Title     *string `json:"title"`
	// Confirmations counts tool calls, those of its threads too, and Approvals counts connections.
	Confirmations int `json:"confirmations"`
	Approvals     int `json:"approvals"`
}

// WaitingSessions is the newest of them.
type WaitingSessions struct {
	Data    []WaitingSession `json:"data"`
	HasMore bool             `json:"has_more"`
}
