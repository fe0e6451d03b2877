package scripted

import (
	"cmp"
	"net/http"
)

// Summary starts the reply to a request that forbids calls. The script and its
// place follow, so that it goes on in a conversation that starts with that reply.
const Summary = "This is the summary."

// Manner is how a reply is given. Like Wait, each function below is a step that applies to the next reply.
type Manner struct {
	Thinking, Pause, Stop string    `json:",omitempty"`
	Redacted              bool      `json:",omitempty"`
	Tokens                Tokens    `json:",omitzero"`
	Failures              []Failure `json:",omitempty"`
}

// Tokens is what a reply says that it has used.
type Tokens struct{ Input, Output, CacheRead, CacheWrite int }

// Failure is an HTTP error, or a connection that is cut in the middle of the reply.
type Failure struct {
	Status              int
	Message, RetryAfter string
	Break               bool
}

// Think starts the reply with thinking.
func Think(text string) Step { return Manner{Thinking: text}.step() }

// ThinkRedacted starts the reply with redacted thinking, in the Messages API.
func ThinkRedacted() Step { return Manner{Redacted: true}.step() }

// Use sets the reply's token counts. Otherwise it has one token in, and one out.
func Use(tokens Tokens) Step { return Manner{Tokens: tokens}.step() }

// Pause holds back the end of the reply, after its first word, until the test calls Chat.Open.
func Pause(gate string) Step { return Manner{Pause: gate}.step() }

// StopFor ends the reply with "max_tokens" or "refusal".
func StopFor(reason string) Step { return Manner{Stop: reason}.step() }

// FailOnce makes one attempt at the reply fail.
func FailOnce(failure Failure) Step { return Manner{Failures: []Failure{failure}}.step() }

// BreakOnce cuts one attempt at the reply after its first word.
func BreakOnce() Step { return FailOnce(Failure{Break: true}) }

// OverflowOnce refuses one attempt at the reply as too long for the model.
func OverflowOnce() Step {
	return FailOnce(Failure{Status: http.StatusBadRequest, Message: "prompt is too long: 1000001 tokens > 1000000 maximum"})
}

func (m Manner) step() Step { return Step{Manner: m, ahead: true} }

func (m *Manner) add(other Manner) {
	*m = Manner{
		Thinking: m.Thinking + other.Thinking, Pause: cmp.Or(other.Pause, m.Pause), Stop: cmp.Or(other.Stop, m.Stop),
		Redacted: m.Redacted || other.Redacted, Tokens: cmp.Or(other.Tokens, m.Tokens), Failures: append(m.Failures, other.Failures...),
	}
}

func (m Manner) tokens() Tokens { return cmp.Or(m.Tokens, Tokens{Input: 1, Output: 1}) }

func (f Failure) write(out http.ResponseWriter) {
	kind := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
		404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}[f.Status]
	if f.RetryAfter != "" {
		out.Header().Set("Retry-After", f.RetryAfter)
	}
	cause := object{"type": cmp.Or(kind, "api_error"), "message": cmp.Or(f.Message, "the script refuses")}
	http.Error(out, encode(object{"type": "error", "error": cause}), f.Status)
}
