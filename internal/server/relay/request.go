package relay

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/server/bridge"
	"github.com/paddock/paddock/internal/server/model"
)

// route is a path that is passed on.
type route struct {
	api  bridge.API
	body shape
	// settle, if set, returns the top-level fields that the relay decides, in JSON.
	settle func(body gjson.Result) map[string]string
	// read meters an event of a stream, or a whole answer. It is nil for a request that costs nothing.
	read func(m *meter, event gjson.Result)
}

var routes = map[string]route{
	"/v1/messages":              {api: bridge.Messages, body: messagesBody, read: readMessages},
	"/v1/messages/count_tokens": {api: bridge.Messages, body: messagesBody},
	"/v1/chat/completions":      {api: bridge.Chat, body: chatBody, settle: settleChat, read: readChat},
	"/v1/responses":             {api: bridge.Responses, body: responsesBody, settle: settleResponses, read: readResponses},
}

// checked is a request as the provider gets it.
type checked struct {
	route
	path   string
	header http.Header
	body   []byte
	// estimate is of its tokens.
	estimate int64
}

func (r *Relay) serve(w http.ResponseWriter, request *http.Request) {
	if !r.enter() {
		panic(http.ErrAbortHandler)
	}
	defer r.serving.Done()
	a := answer{w, http.NewResponseController(w)}
	_ = a.control.SetReadDeadline(time.Now().Add(patience)) // a refused body is read too
	if !r.hasKey(request.Header) {
		a.refuse(problem{status: http.StatusUnauthorized, kind: "authentication_error", message: "the key is not this session's placeholder"})
		return
	}
	path := request.URL.EscapedPath()
	route, known := routes[path]
	switch {
	case !known || request.Method != http.MethodPost:
		// Harnesses look for a list of models and the like, and do without.
		a.refuse(problem{status: http.StatusNotFound, kind: "not_found_error", message: "Paddock's relay passes only requests for a reply"})
		return
	case !slices.Contains(r.apis, route.api):
		r.refuse(a, http.StatusBadRequest, fmt.Errorf("%s is not served in the %s API, only in %v", r.options.Model, route.api, r.apis))
		return
	case len(request.Header.Values("Content-Encoding")) > 0:
		r.refuse(a, http.StatusUnsupportedMediaType, errors.New("the body must not be compressed"))
		return
	}
	share := min(max(request.ContentLength, leastShare), mostBody)
	if request.ContentLength < 0 {
		share = mostBody
	}
	if r.room.Acquire(request.Context(), share) != nil {
		panic(http.ErrAbortHandler)
	}
	defer r.room.Release(share)
	_ = a.control.SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, mostBody))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		r.refuse(a, http.StatusRequestEntityTooLarge, fmt.Errorf("the body has more than %d MiB", mostBody>>20))
		return
	} else if err != nil {
		panic(http.ErrAbortHandler)
	}
	_ = a.control.SetReadDeadline(time.Time{})
	c, err := route.check(body, r.name)
	if err != nil {
		r.refuse(a, http.StatusBadRequest, err)
		return
	}
	c.path, c.header = path, http.Header{"Content-Type": {"application/json"}}
	if route.api == bridge.Messages {
		addMessagesHeaders(c.header, request.Header)
	}
	r.pass(request.Context(), a, c)
}

func (r *Relay) hasKey(header http.Header) bool {
	is := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(r.key)) == 1 }
	return is(header.Get("X-Api-Key")) || is(strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
}

func (r *Relay) refuse(a answer, status int, why error) {
	message := "Paddock's relay refuses the request: " + why.Error()
	if r.options.Refused != nil {
		r.options.Refused(message)
	}
	a.refuse(problem{status: status, message: message})
}

// check leaves the bytes of what it passes as they are, since the order of a schema's fields matters to a model.
func (r route) check(data []byte, name string) (checked, error) {
	if !utf8.Valid(data) || !json.Valid(data) {
		return checked{}, errors.New("the body is not JSON in UTF-8")
	}
	body, seen := gjson.ParseBytes(data), new(tally)
	if !body.IsObject() {
		return checked{}, errors.New("the body is not a JSON object")
	} else if fault := r.body(body, seen); fault != nil {
		return checked{}, fault
	}
	if asked := body.Get("model"); asked.Str != name {
		return checked{}, fmt.Errorf("model: must be %q, which is the session's, and not %.100s", name, cmp.Or(asked.Raw, "left out"))
	}
	c := checked{route: r, body: data, estimate: model.EstimateTokens(len(data)-seen.mediaBytes, seen.media)}
	if r.settle != nil {
		c.body = replaced(body, r.settle(body))
	}
	return c, nil
}

// replaced returns an object with some fields set. It has at least one already.
func replaced(object gjson.Result, set map[string]string) []byte {
	data := make([]byte, 0, len(object.Raw)+100)
	add := func(name, value string) { data = fmt.Appendf(data, ",%q:%s", name, value) }
	for name, value := range object.ForEach {
		if set[name.Str] == "" {
			add(name.Str, value.Raw)
		}
	}
	for name, value := range set {
		add(name, value)
	}
	data[0] = '{'
	return append(data, '}')
}
