// Package wire is the JSON of the Managed Agents API, as the official SDKs send and read it.
package wire

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Error is a failure that a client is told of. Any other error is a 500 whose text is only logged.
type Error struct {
	Status  int    `json:"-"`
	Type    string `json:"type"`
	Message string `json:"message"`
	// RetryAfter, if set, is sent as that header.
	RetryAfter time.Duration `json:"-"`
}

func (e *Error) Error() string { return e.Message }

func newError(status int, kind, format string, args ...any) *Error {
	return &Error{Status: status, Type: kind, Message: fmt.Sprintf(format, args...)}
}

// Invalid is a 400. By custom its message starts with the field's path and a colon.
func Invalid(format string, args ...any) *Error {
	return newError(http.StatusBadRequest, "invalid_request_error", format, args...)
}

// Unsupported is the 400 for a field, or a value of it, that the API has and this server lacks.
func Unsupported(field, instead string) *Error {
	return Invalid("%s: not supported by this server; %s", field, instead)
}

// Unauthenticated is a 401.
func Unauthenticated(format string, args ...any) *Error {
	return newError(http.StatusUnauthorized, "authentication_error", format, args...)
}

// Forbidden is a 403.
func Forbidden(format string, args ...any) *Error {
	return newError(http.StatusForbidden, "permission_error", format, args...)
}

// NotFound is a 404. It reads the same for another workspace's object.
func NotFound(kind, id string) *Error {
	return newError(http.StatusNotFound, "not_found_error", "there is no %s %.100q in this workspace", kind, id)
}

// Conflict is a 409.
func Conflict(format string, args ...any) *Error {
	return newError(http.StatusConflict, "invalid_request_error", format, args...)
}

// TooLarge is a 413.
func TooLarge(format string, args ...any) *Error {
	return newError(http.StatusRequestEntityTooLarge, "request_too_large", format, args...)
}

// TooMany is a 429.
func TooMany(retryAfter time.Duration, format string, args ...any) *Error {
	err := newError(http.StatusTooManyRequests, "rate_limit_error", format, args...)
	err.RetryAfter = retryAfter
	return err
}

// Unavailable is a 503.
func Unavailable(format string, args ...any) *Error {
	return newError(http.StatusServiceUnavailable, "overloaded_error", format, args...)
}

// IsNotFound reports whether err is a 404.
func IsNotFound(err error) bool {
	worded, ok := errors.AsType[*Error](err)
	return ok && worded.Status == http.StatusNotFound
}
