// Package api serves the Managed Agents API over HTTP.
package api

import (
	"context"
	"net/http"
)

// Role is what a key may do. Each includes those before it.
type Role int

// The roles.
const (
	// Anyone needs no key. Such a route's Request has only its HTTP.
	Anyone Role = iota + 1
	ReadOnly
	Member
	Admin
	// Operator is for the few routes that look across workspaces.
	Operator
)

// Caller is whoever holds a request's key.
type Caller struct {
	KeyID, Workspace string
	Role             Role
	// Worker is set, in place of Role, for a key that serves an environment.
	Worker *Worker
	// SignIn is the ID of a browser's, if that stands for the key.
	SignIn string
}

// Authenticator knows the keys.
type Authenticator interface {
	// Authenticate returns a key's holder, or a wire.Unauthenticated.
	Authenticate(ctx context.Context, key string) (Caller, error)
	// AuthenticateBrowser does the same for a sign-in.
	AuthenticateBrowser(ctx context.Context, proof string, cookies []string) (Caller, error)
	// WhileValid returns a context that also ends when a key is revoked, or a sign-in ends.
	WhileValid(ctx context.Context, id string) (context.Context, context.CancelFunc)
}

// Route is one operation. The router, the OpenAPI description and the tests of every route all come from it.
type Route struct {
	// Path is a pattern of http.ServeMux, with the SDK's names, such as /v1/agents/{agent_id}.
	Method, Path, Summary string
	// Role is the least that is needed. The default is ReadOnly for a GET, and Member otherwise.
	Role Role
	// Query lists the parameters that it takes. Any other is a 400. A list may also be sent as name[].
	Query []string
	// In and Out are values of the types of the two bodies, for the description. What is not JSON is a Form or a Media.
	In, Out any
	// MostBytes bounds the body. The default is DefaultMostBytes.
	MostBytes int64
	// AtHolder has the replica that holds the path's session answer, if any does. Handle then gets no header but Idempotency-Key.
	AtHolder bool
	// Handle returns what to send as JSON, or a Raw.
	Handle func(*Request) (any, error)
}

// Form describes a multipart body, by a struct whose JSON names are its parts. A []byte is a file.
type Form struct{ Parts any }

// Media describes a Raw's answer by its media type.
type Media string

// DefaultMostBytes bounds a request's body.
const DefaultMostBytes = 4 << 20

// Raw is a result that writes its own response, such as a download or a stream. ctx
// ends when the client goes, its key is revoked or the server stops.
type Raw func(ctx context.Context, out http.ResponseWriter) error

// Needs returns the least role that may use the route.
func (r Route) Needs() Role {
	switch {
	case r.Role != 0:
		return r.Role
	case r.Method == http.MethodGet:
		return ReadOnly
	}
	return Member
}
