package approval

import (
	"context"
	"slices"
)

// MostAsked bounds Inquiry.UserAsked.
const MostAsked = 20

// Inquiry is a question, with what a program needs to judge it and cannot remember by itself.
type Inquiry struct {
	Question
	// UserAsked is what the user has asked for, the latest last.
	UserAsked []string `json:"user_asked,omitempty"`
	// Denials is the most that the program has given in a row in this turn.
	Denials int `json:"denials"`
}

// Verdict is a program's answer. An empty Answer leaves the question to a person.
type Verdict struct {
	Answer Answer
	Reason string
}

// turn is what the broker remembers for the program.
type turn struct {
	asked []string
	// longest never falls, so that an answer which was under way cannot undo a run of denials.
	row, longest int
}

// BeginTurn notes what the user has asked for, which may be nothing, and forgets the program's denials.
func (b *Broker) BeginTurn(asked string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := b.turn.asked
	if asked != "" {
		all = slices.Concat(all[max(0, len(all)-MostAsked+1):], []string{asked})
	}
	b.turn = &turn{asked: all}
}

// consult asks the program, and counts its denials.
func (b *Broker) consult(ctx context.Context, q Question) (Verdict, error) {
	b.mu.Lock()
	now := b.turn
	inquiry := Inquiry{Question: q, UserAsked: now.asked, Denials: now.longest}
	b.mu.Unlock()
	verdict, err := b.config.Program(ctx, inquiry)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && verdict.Answer == Deny {
		now.row++
		now.longest = max(now.longest, now.row)
	} else if err == nil && verdict.Answer != "" {
		now.row = 0
	}
	return verdict, err
}
