package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostIdempotencyKey = 255

// Request is one that a key is allowed to make.
type Request struct {
	Caller
	HTTP *http.Request
	// Query has each list under its name without [].
	Query url.Values

	db   *store.DB
	site Site
	// fingerprint is what makes a repeated request the same one.
	fingerprint []byte
}

// Context ends when the client goes.
func (r *Request) Context() context.Context { return r.HTTP.Context() }

// Path returns a part of the path by its name in the route.
func (r *Request) Path(name string) string { return r.HTTP.PathValue(name) }

func (r *Request) prepare(route Route) error {
	given, err := url.ParseQuery(r.HTTP.URL.RawQuery)
	if err != nil {
		return wire.Invalid("the query cannot be read: %v", err)
	}
	r.Query = url.Values{}
	for name, values := range given {
		name = strings.TrimSuffix(name, "[]")
		if name != "beta" && !slices.Contains(route.Query, name) {
			return wire.Unsupported(name, "the parameters here are: "+strings.Join(append(slices.Clip(route.Query), "beta"), ", "))
		}
		r.Query[name] = append(r.Query[name], values...)
	}
	if len(r.HTTP.Header.Get("Idempotency-Key")) > mostIdempotencyKey {
		return wire.Invalid("Idempotency-Key: may have at most %d characters", mostIdempotencyKey)
	}
	if route.In == nil && r.HTTP.ContentLength != 0 {
		return r.Decode(new(struct{})) // so that no field is ignored
	}
	return nil
}

// Decode reads the body as wire.Decode does. An empty one is an empty object.
func (r *Request) Decode(into any) error {
	body, err := r.readBody()
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	r.Fingerprint(body)
	return wire.Decode(body, into, "")
}

func (r *Request) readBody() ([]byte, error) {
	body, err := io.ReadAll(r.HTTP.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); err != nil && !tooLarge {
		err = wire.Invalid("the body was cut short: %v", err)
	}
	return body, err
}

// Fingerprint adds to what tells this request from another with the same Idempotency-Key. Decode
// calls it. An upload calls it with names and digests, since its boundary differs each time.
func (r *Request) Fingerprint(part []byte) {
	sum := sha256.Sum256(part)
	r.fingerprint = append(r.fingerprint, sum[:]...)
}

// Read answers from the caller's workspace.
func (r *Request) Read(f func(*store.Tx) (any, error)) (result any, err error) {
	err = r.db.Read(r.Context(), r.Workspace, func(tx *store.Tx) (err error) {
		result, err = f(tx)
		return err
	})
	return result, err
}

// Write changes the caller's workspace. The answer to an Idempotency-Key is stored in the same
// transaction, so f takes effect once: a repeat gets that answer, as a json.RawMessage, without
// running f. Whatever must follow the change belongs in tx.AfterCommit. f's result holds no secret.
func (r *Request) Write(f func(*store.Tx) (any, error)) (result any, err error) {
	key := r.HTTP.Header.Get("Idempotency-Key")
	sum := sha256.Sum256(append([]byte(r.HTTP.Method+" "+r.HTTP.URL.Path+"\n"), r.fingerprint...))
	hash := hex.EncodeToString(sum[:])
	err = r.db.Write(r.Context(), r.Workspace, func(tx *store.Tx) (err error) {
		// A slow body may have outlasted its key.
		if held, err := tx.Key(r.KeyID); err != nil {
			return err
		} else if held.RevokedAt != nil {
			return wire.Unauthenticated("this key has been revoked")
		} else if err := r.checkSignIn(tx); err != nil {
			return err
		}
		if key == "" {
			result, err = f(tx)
			return err
		}
		switch earlier, err := tx.Reply(key); {
		case err != nil:
			return err
		case earlier != nil && earlier.RequestHash != hash:
			return wire.Conflict("Idempotency-Key: it was used for another request; use a new key")
		case earlier != nil:
			result = earlier.Body
			return nil
		}
		if result, err = f(tx); err != nil {
			return err
		}
		body, err := json.Marshal(result)
		if err != nil {
			return err
		}
		return tx.SaveReply(key, store.Reply{RequestHash: hash, Body: body})
	})
	return result, err
}
