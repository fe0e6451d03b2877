package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paddock/paddock/internal/approval"
	"github.com/paddock/paddock/internal/policy"
)

const mostQuestionBytes = 64 << 20

// ReadInquiry reads what Paddock gives an approvals command.
func ReadInquiry(input io.Reader) (approval.Inquiry, error) {
	var given struct {
		Version int    `json:"version"`
		Kind    string `json:"kind"`
		approval.Inquiry
	}
	err := json.NewDecoder(io.LimitReader(input, mostQuestionBytes)).Decode(&given)
	if err == nil && (given.Version != 1 || given.Kind != "network") {
		err = errors.New(`it must have the version 1 and the kind "network"`)
	}
	if err == nil {
		given.Host, err = policy.NormalizeHost(given.Host)
	}
	if err != nil {
		return approval.Inquiry{}, fmt.Errorf("the input is not a question of Paddock's: %w", err)
	}
	return given.Inquiry, nil
}

// Answer reviews a connection, and returns the line that an approvals command prints.
func (r *Reviewer) Answer(ctx context.Context, q approval.Inquiry) []byte {
	if !q.Expires.IsZero() {
		// Paddock then kills the command, and a person needs some of the time.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(q.Expires)/4*3)
		defer cancel()
	}
	verdict := r.Review(ctx, Request{
		Action: Action{Host: q.Host, Port: q.Port}, Asked: q.UserAsked, Partial: len(q.UserAsked) >= approval.MostAsked, Denials: q.Denials,
	})
	if verdict.Model != "" { // first, since the log cuts a long reason
		verdict.Reason = fmt.Sprintf("[%s, %d tokens] %s", verdict.Model, verdict.Usage.Total(), verdict.Reason)
	}
	line, _ := json.Marshal(approval.Printed{Verdict: string(verdict.Decision), Reason: verdict.Reason}) // strings always encode
	return append(line, '\n')
}
