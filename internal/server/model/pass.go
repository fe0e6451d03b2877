package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

// leastSecret is the length below which a key is a word such as "ollama", that a model may well write itself.
const leastSecret = 12

// Served returns a model's name at its provider, and the APIs that it is served in, the best first: "messages",
// "responses" or "chat". Its error is a wire.Invalid.
func (m *Models) Served(id string) (name string, apis []string, err error) {
	_, p, name, err := m.find(id)
	if err != nil {
		return "", nil, invalid(err)
	}
	switch apis = []string{"chat", "responses"}; {
	case p.name == anthropicName:
		return name, []string{"messages"}, nil
	case p.responses:
		apis = []string{"responses", "chat"}
	}
	if !p.bothAPIs {
		apis = apis[:1]
	}
	return name, apis, nil
}

// Passage is another program's request on its way to a provider.
type Passage struct {
	// Response has the status 200, or is nil. Its body neither stalls nor goes on for ever.
	Response *http.Response
	// Status, Type and Code are those of a refusal, if the provider has answered with one.
	Status     int
	Type, Code string

	call  *attempt
	price *price
	sent  atomic.Bool
}

// Pass posts a body as it is, with the provider's credential, to a path that begins with /v1/. The caller has
// checked all three. The Passage is never nil.
func (m *Models) Pass(ctx context.Context, id, path string, header http.Header, body []byte) (*Passage, *Error) {
	info, p, _, err := m.find(id)
	if err != nil {
		return &Passage{}, &Error{Fault: Malformed, Message: "the model cannot be used: " + err.Error()}
	}
	if p.name != anthropicName {
		path = strings.TrimPrefix(path, "/v1") // their base URLs have it
	}
	for again := false; ; again = true {
		call := &attempt{provider: p, client: m.client, stall: m.stall}
		passage := &Passage{call: call, price: info.price}
		if call.key, err = m.key(ctx, p); err != nil {
			return passage, call.classify(ctx, &Error{Fault: Authentication, Message: err.Error()})
		}
		if err = passage.post(ctx, p.baseURL+path, header, body); err == nil {
			return passage, nil
		}
		failure := passage.Failure(ctx, err)
		// What a command has printed may have run out.
		if failure.Fault != Authentication || !m.values.Forget(call.key.stored, string(call.key.secret)) || again {
			return passage, failure
		}
	}
}

func (p *Passage) post(ctx context.Context, url string, header http.Header, body []byte) error {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { p.sent.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the base URL cannot be used")
	}
	maps.Copy(request.Header, header)
	switch k := p.call.key; {
	case k.secret == "":
	case p.call.provider.name == anthropicName && k.variable != tokenVariable:
		request.Header.Set("X-Api-Key", string(k.secret))
	default:
		request.Header.Set("Authorization", "Bearer "+string(k.secret))
	}
	p.Response, err = p.call.Do(request) //nolint:bodyclose // the caller of Pass does
	if refused, is := errors.AsType[*refusal](err); is {
		_, kind, _ := refused.read()
		p.Status = refused.status
		p.Type, p.Code, _ = strings.Cut(p.call.redact(kind), " ")
	}
	return err
}

// Sent reports whether the provider may have had the request.
func (p *Passage) Sent() bool { return p.sent.Load() }

// Failure classifies what has gone wrong while the response was read.
func (p *Passage) Failure(ctx context.Context, err error) *Error {
	failure := p.call.classify(ctx, err)
	if _, refused := errors.AsType[*refusal](err); refused && failure.Fault == Authentication {
		// Some providers quote a part of the key, with any status.
		failure.Message = p.call.provider.name + " refuses the server's credential; paddockd auth status shows where that comes from"
	}
	return failure
}

// Reported classifies an error that the provider has put into the response.
func (p *Passage) Reported(ctx context.Context, data []byte) *Error {
	return p.Failure(ctx, &refusal{body: data})
}

// Redact takes the credential out of a part of the response.
func (p *Passage) Redact(data []byte) []byte {
	secret := string(p.call.key.secret)
	if len(secret) < leastSecret {
		return data
	}
	quoted, _ := json.Marshal(secret) // a string always can be
	for _, spelling := range []string{secret, string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(secret, "/", `\/`)} {
		if bytes.Contains(data, []byte(spelling)) {
			data = bytes.ReplaceAll(data, []byte(spelling), []byte("[the credential]"))
		}
	}
	return data
}

// Charge prices what the provider has counted, after it has been brought within bounds.
func (p *Passage) Charge(counted Usage) (Usage, Cost) {
	usage := counted.bounded()
	return usage, p.price.cost(usage)
}

// EstimateTokens guesses what so many bytes of text and so many images or documents come to.
func EstimateTokens(text, media int) int64 { return tokensIn(text + media*bytesForMedia) }
