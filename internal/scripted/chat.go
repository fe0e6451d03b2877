package scripted

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Chat is a model that speaks OpenAI's chat completions and Responses, and Anthropic's Messages. It takes each reply from
// the conversation alone: the latest Script in a user's message, and the number of
// replies since. So any number of agents can share one, and resume their sessions.
type Chat struct {
	// URL is the base URL for plain HTTP on loopback, and AnthropicURL the same for Anthropic's SDKs.
	URL, AnthropicURL string
	// Proxy is the value for HTTPS_PROXY under which https://HOST/v1 is this model
	// for every HOST, and Root the certificate to trust, as PEM.
	Proxy, Root string

	plain  http.Server
	secure *Server

	mu    sync.Mutex
	seen  []ChatRequest
	gates map[string]*gate
	// attempts counts the requests for each step that has Failures.
	attempts map[string]int
}

type gate struct {
	open    chan struct{}
	waiting int
}

// ChatRequest is what an agent sent to the model.
type ChatRequest struct {
	Host, Model, Effort, Credential string
	Header                          http.Header
	// System is the system prompt, and Tools the names of the tools on offer.
	System   string
	Tools    []string
	Messages []Message
	// Script is the one being followed, or "". Body is the whole request.
	Script, Body string
	// Summary is set if the request forbids calls, and Refused says why the Messages API would not take it.
	Summary bool
	Refused string
}

// Message is one of a conversation.
type Message struct {
	Role, Text string
	// Images counts the pictures in it.
	Images int
	// IsError marks a failed tool's result, in the Messages API.
	IsError bool
	// resultOf is the id of the call that it answers, and calls are its own, as JSON.
	resultOf, calls string
}

// StartChat serves on loopback.
func StartChat() (*Chat, error) {
	c := &Chat{gates: map[string]*gate{}, attempts: map[string]int{}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if c.secure, err = Start("", c.serve); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	c.URL, c.Proxy, c.Root = "http://"+listener.Addr().String()+"/v1", c.secure.Proxy, c.secure.Root
	c.AnthropicURL = "http://" + listener.Addr().String()
	c.plain = http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: time.Minute}
	go c.plain.Serve(listener) //nolint:errcheck // it ends with Close
	return c, nil
}

// Close ends every connection.
func (c *Chat) Close() error { return errors.Join(c.plain.Close(), c.secure.Close()) }

// Seen returns the requests so far.
func (c *Chat) Seen() []ChatRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.seen)
}

// Last returns the latest request that followed a script, if there was one.
func (c *Chat) Last(script string) (ChatRequest, bool) {
	_, word := findScript(script)
	for _, request := range slices.Backward(c.Seen()) {
		if request.Script == word {
			return request, true
		}
	}
	return ChatRequest{}, false
}

// Results returns the text of each result so far, in the order of the script's calls.
func (r ChatRequest) Results() (results []string) {
	for _, id := range CallIDs(r.Script) {
		for _, message := range slices.Backward(r.Messages) {
			if message.resultOf == id {
				results = append(results, message.Text)
				break
			}
		}
	}
	return results
}

// Open lets every reply pass a gate, from now on.
func (c *Chat) Open(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.gate(name).open:
	default:
		close(c.gate(name).open)
	}
}

// Waiting counts the requests that a gate holds back now.
func (c *Chat) Waiting(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gate(name).waiting
}

func (c *Chat) gate(name string) *gate {
	if c.gates[name] == nil {
		c.gates[name] = &gate{open: make(chan struct{})}
	}
	return c.gates[name]
}

func (c *Chat) pass(name string, gone <-chan struct{}) {
	c.mu.Lock()
	g := c.gate(name)
	g.waiting++
	c.mu.Unlock()
	select {
	case <-g.open:
	case <-gone:
	}
	c.mu.Lock()
	g.waiting--
	c.mu.Unlock()
}

// dialect is a provider's API.
type dialect struct {
	read   func(*http.Request) (ChatRequest, error)
	events func(reply) (first, rest []object)
	last   string
}

// reply is a step as it is sent.
type reply struct {
	Step
	ids []string
}

func (c *Chat) serve(out http.ResponseWriter, r *http.Request) {
	speak := dialect{readChat, chatEvents, "data: [DONE]\n\n"}
	switch {
	case strings.HasSuffix(r.URL.Path, "/v1/messages"):
		speak = dialect{readMessages, messagesEvents, ""}
	case strings.HasSuffix(r.URL.Path, "/v1/responses"):
		speak = dialect{readResponses, responsesEvents, ""}
	case strings.HasSuffix(r.URL.Path, "/v1/models"):
		out.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(out, `{"object": "list", "data": [{"id": "scripted"}]}`)
		return
	case !strings.HasSuffix(r.URL.Path, "/chat/completions"):
		http.NotFound(out, r)
		return
	}
	request, err := speak.read(r)
	if err != nil {
		request.Refused = err.Error()
	}
	next, failure := c.choose(request)
	if err != nil {
		Failure{Status: http.StatusBadRequest, Message: err.Error()}.write(out)
		return
	}
	for _, name := range next.Gates {
		c.pass(name, r.Context().Done())
	}
	if failure.Status != 0 {
		failure.write(out)
		return
	}
	first, rest := speak.events(next)
	stream(out, first...)
	if failure.Break || next.Manner.Pause != "" {
		_ = http.NewResponseController(out).Flush()
	}
	if failure.Break {
		panic(http.ErrAbortHandler)
	}
	if next.Manner.Pause != "" {
		c.pass(next.Manner.Pause, r.Context().Done())
	}
	stream(out, rest...)
	_, _ = io.WriteString(out, speak.last)
}

// choose records a request, and finds its reply or how it fails.
func (c *Chat) choose(request ChatRequest) (next reply, failure Failure) {
	s, word, replies := place(unfold(request.Messages))
	request.Script = word
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = append(c.seen, request)
	switch {
	case request.Summary:
		return reply{Step: Say(fmt.Sprintf("%s %s+%d", Summary, word, replies))}, failure
	case replies >= len(s.Steps):
		return reply{Step: Say(Answer)}, failure
	}
	next.Step, failure.Status = s.Steps[replies], s.Steps[replies].Status
	if key := s.callID(replies, 0); c.attempts[key] < len(next.Manner.Failures) {
		failure = next.Manner.Failures[c.attempts[key]]
		c.attempts[key]++
	}
	earlier := recall{messages: request.Messages}
	next.Text = earlier.text(next.Text)
	for i, call := range next.Calls {
		earlier.value(call.Args)
		next.ids = append(next.ids, s.callID(replies, i))
	}
	if earlier.missing != nil {
		next.Text, next.Calls = fmt.Sprintf("The script stops: nothing earlier matches %q.", earlier.missing), nil
	}
	return next, failure
}

// place finds the script to follow, and counts the replies since. One that the
// model has itself passed to a tool is another agent's, quoted in a report.
func place(messages []Message) (s script, word string, replies int) {
	var passedOn string
	for _, message := range messages {
		switch message.Role {
		case "assistant":
			replies++
			passedOn += message.calls
		case "user":
			if found, text := findScript(message.Text); text != "" && !strings.Contains(passedOn, text) {
				s, word, replies = found, text, 0
				_, after, _ := strings.Cut(message.Text, text)
				_, _ = fmt.Sscanf(after, "+%d", &replies) // a Summary says how far the script has come
			}
		}
	}
	return s, word, replies
}
