package wire

import "time"

// SignIn is a browser's use of a key.
type SignIn struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	KeyID     string    `json:"key_id"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewSignIn is the one answer that holds the proof, without which its cookie is worth nothing.
type NewSignIn struct {
	SignIn
	Proof string `json:"proof"`
}
