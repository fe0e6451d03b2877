package model

import "time"

// Fault is a kind of failure.
type Fault string

// The faults.
const (
	RateLimited    Fault = "rate_limited"
	Overloaded     Fault = "overloaded" // or any other failure of the provider's own
	Authentication Fault = "authentication"
	Billing        Fault = "billing"
	ContextSize    Fault = "context_size"
	Malformed      Fault = "malformed" // the request is refused, and would be again
	Cancelled      Fault = "cancelled"
	Broken         Fault = "broken" // no connection, or a stream that ends early or stalls
)

// Error is every failure of Stream. Its message holds no credential, and may be shown to a client.
type Error struct {
	Fault   Fault
	Message string
	// RetryAfter is how long the provider asks to be left alone, or 0.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// Retryable reports whether the same request may succeed later.
func (e *Error) Retryable() bool {
	return e.Fault == RateLimited || e.Fault == Overloaded || e.Fault == Broken
}
