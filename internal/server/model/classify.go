package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3/packages/ssestream"
)

// refusal is a provider's error. One that comes inside a stream has no status.
type refusal struct {
	status int
	header http.Header
	body   []byte
}

func (r *refusal) Error() string { return "the provider has refused the request" }

var (
	tooLong = regexp.MustCompile(`(?i)context[ _](length|window|size|limit)|(prompt|input) is too long|maximum (model|prompt) length|exceeds the maximum number of tokens|request_too_large`)
	unpaid  = regexp.MustCompile(`(?i)billing_error|insufficient[ _](quota|credits|balance)|credit balance|billing_hard_limit|specified (workspace )?API usage limits`)

	statusOf = map[string]int{
		"invalid_request_error": 400, "invalid_prompt": 400, "invalid_image": 400, "authentication_error": 401, "permission_error": 403,
		"not_found_error": 404, "rate_limit_error": 429, "rate_limit_exceeded": 429,
	}
)

func (a *attempt) classify(ctx context.Context, err error) *Error {
	if ctx.Err() != nil {
		return &Error{Fault: Cancelled, Message: "the request to the model was cancelled"}
	}
	if known, is := errors.AsType[*Error](err); is {
		return known
	}
	refused, _ := errors.AsType[*refusal](err)
	if event, is := errors.AsType[*anthropic.Error](err); is {
		refused = &refusal{body: []byte(event.RawJSON())}
	} else if event, is := errors.AsType[*ssestream.StreamError](err); is {
		refused = &refusal{body: event.Event.Data}
	}
	if refused == nil {
		return &Error{Fault: Broken, Message: "the connection to " + a.provider.name + " has failed: " + a.redact(err.Error())}
	}
	status, kind, message := refused.read()
	failure := &Error{Fault: Malformed, RetryAfter: retryAfter(refused.header)}
	switch words := kind + " " + message; {
	case status == http.StatusUnauthorized:
		// Some providers quote a part of the key.
		failure.Fault, message = Authentication, "it refuses the server's credential; paddockd auth status shows where that comes from"
	case status == http.StatusPaymentRequired || unpaid.MatchString(words):
		failure.Fault = Billing
	case status == http.StatusTooManyRequests:
		failure.Fault = RateLimited
	case status == http.StatusForbidden:
		failure.Fault = Authentication
	case status == http.StatusRequestEntityTooLarge || tooLong.MatchString(words):
		failure.Fault = ContextSize
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict:
		failure.Fault = Overloaded
	case status < 400:
		message = "a redirect is not followed; correct the base URL"
	}
	failure.Message = fmt.Sprintf("%s has answered %d: %s", a.provider.name, status, a.redact(message))
	return failure
}

// read takes the error from wherever a provider puts it.
func (r *refusal) read() (status int, kind, message string) {
	type cause struct {
		Type, Message string
		Code          any
	}
	var body struct {
		cause
		Error json.RawMessage
	}
	_ = json.Unmarshal(r.body, &body) // a proxy's is not JSON
	if json.Unmarshal(body.Error, &body.cause) != nil {
		_ = json.Unmarshal(body.Error, &body.Message)
	}
	number, _ := body.Code.(float64)
	if number < 400 || number > 599 {
		number = 0
	}
	code, _ := body.Code.(string)
	status = cmp.Or(r.status, int(number), statusOf[code], statusOf[body.Type], http.StatusInternalServerError)
	return status, body.Type + " " + code, cmp.Or(body.Message, http.StatusText(status))
}

// redact removes the key before it shortens the text, so that no half of it is left.
func (a *attempt) redact(text string) string {
	if secret := string(a.key.secret); secret != "" {
		text = strings.ReplaceAll(text, secret, "[the credential]")
	}
	return fmt.Sprintf("%.1000s", strings.ToValidUTF8(text, "?"))
}

func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if n, err := strconv.ParseUint(header.Get("Retry-After-Ms"), 10, 32); err == nil {
		seconds = float64(n) / 1000
	} else if n, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && n > 0 {
		seconds = n
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = max(time.Until(at).Seconds(), 0)
	}
	return time.Duration(min(seconds, 86400) * float64(time.Second))
}
