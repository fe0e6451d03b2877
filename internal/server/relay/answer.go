package relay

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/server/model"
)

// mostPiece bounds an event of a stream, and an answer that is not streamed.
const mostPiece = 16 << 20

var (
	errCutShort = errors.New("the answer has ended before the reply did")
	errTooLarge = &model.Error{Fault: model.Malformed, Message: fmt.Sprintf("a piece of the model's reply has more than %d MiB", mostPiece>>20)}
	errHungUp   = &model.Error{Fault: model.Cancelled, Message: "the request to the model was cancelled"}
)

// answer goes to the harness. It has none of the provider's headers, which tell of the operator's account.
type answer struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (a answer) send(data []byte) error {
	_ = a.control.SetWriteDeadline(time.Now().Add(patience))
	if _, err := a.Write(data); err != nil {
		return err
	}
	return a.control.Flush()
}

// problem is an error, in a form that the clients of all three APIs read.
type problem struct {
	status              int
	kind, code, message string
	retryable           bool
}

func (p problem) json() []byte {
	cause := map[string]string{"type": cmp.Or(p.kind, "invalid_request_error"), "message": p.message}
	if p.code != "" {
		cause["code"] = p.code
	}
	data, _ := json.Marshal(map[string]any{"type": "error", "error": cause}) // strings always can be
	return data
}

func (a answer) refuse(p problem) {
	a.Header().Set("Content-Type", "application/json")
	a.Header().Set("X-Should-Retry", strconv.FormatBool(p.retryable))
	a.WriteHeader(p.status)
	_ = a.send(p.json()) // the harness has gone
}

// fail keeps the provider's status and words, by which a harness knows to wait or to shorten its context.
func (a answer) fail(passage *model.Passage, failure *model.Error) {
	p := problem{status: passage.Status, kind: passage.Type, code: passage.Code, message: failure.Message, retryable: failure.Retryable()}
	if p.status < http.StatusBadRequest {
		if p.status = http.StatusBadRequest; p.retryable {
			p.status, p.kind = http.StatusBadGateway, "api_error"
		}
	}
	if failure.RetryAfter > 0 {
		a.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(failure.RetryAfter.Seconds()))))
	}
	a.refuse(p)
}

// exchange is a request that has gone to the provider.
type exchange struct {
	checked
	answer
	meter   meter
	passage *model.Passage
	// streaming is set once the harness has had the header.
	streaming bool
}

func (r *Relay) pass(ctx context.Context, a answer, c checked) {
	end := func(Outcome) {}
	if c.read != nil {
		var err error
		if end, err = r.options.Begin(ctx); err != nil {
			a.refuse(problem{status: http.StatusBadRequest, message: err.Error()})
			return
		}
		if r.options.Until != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(r.options.Until(), cancel)()
		}
	}
	passage, failure := r.options.Models.Pass(ctx, r.options.Model, c.path, c.header, c.body)
	e := &exchange{checked: c, answer: a, passage: passage}
	var last []byte
	if failure == nil {
		last, failure = e.follow(ctx)
	}
	outcome := Outcome{Failure: failure}
	// A provider that has taken the request is at work on it, though it may have shown nothing yet.
	taken := passage.Response != nil && e.meter.reported == nil
	if taken || e.meter.Usage != (model.Usage{}) || e.meter.written > 0 || failure.Fault == model.Cancelled && passage.Sent() {
		outcome.Usage, outcome.Cost = passage.Charge(e.meter.used(c.estimate))
	}
	end(outcome)
	switch {
	case last != nil:
		_ = a.send(last) // it has been paid for all the same
	case e.streaming:
		panic(http.ErrAbortHandler) // so that the harness does not take it for whole
	default:
		a.fail(passage, failure)
	}
}

// follow passes on all but the answer's last piece, which it returns if there is one.
func (e *exchange) follow(ctx context.Context) (last []byte, failure *model.Error) {
	response := e.passage.Response
	defer response.Body.Close()
	var err error
	if strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		last, err = e.stream(response.Body)
	} else {
		last, err = e.whole(response.Body)
	}
	switch {
	case err != nil:
		return nil, e.passage.Failure(ctx, err)
	case e.meter.reported != nil:
		if failure = e.passage.Reported(ctx, e.meter.reported); !e.streaming {
			return nil, failure
		} else if failure.Fault == model.Authentication { // its words may quote a part of the key
			last = fmt.Appendf(nil, "event: error\ndata: %s\n\n", problem{kind: "authentication_error", message: failure.Message}.json())
		}
	}
	return last, failure
}

func (e *exchange) whole(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, mostPiece+1))
	if err == nil && len(data) > mostPiece {
		err = errTooLarge
	} else if err == nil && !json.Valid(data) {
		err = errors.New("the answer is not JSON")
	}
	if err != nil {
		e.meter.written = len(data)
		return nil, err
	}
	if e.read != nil {
		e.read(&e.meter, gjson.ParseBytes(data))
	}
	e.Header().Set("Content-Type", "application/json")
	return e.passage.Redact(data), nil
}

func (e *exchange) stream(body io.Reader) ([]byte, error) {
	e.streaming = true
	e.Header().Set("Content-Type", "text/event-stream")
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, mostPiece)
	for event := []byte{}; ; {
		if e.send(event) != nil {
			return nil, errHungUp
		}
		var data []byte
		var err error
		if event, data, err = nextEvent(lines); errors.Is(err, io.EOF) && e.meter.whole {
			return []byte{}, nil
		} else if errors.Is(err, io.EOF) {
			return nil, errCutShort
		} else if err != nil {
			return nil, err
		}
		if string(bytes.TrimSpace(data)) == "[DONE]" {
			e.meter.over = true
		} else if e.read != nil {
			e.read(&e.meter, gjson.ParseBytes(data))
		}
		if event = e.passage.Redact(event); e.meter.over {
			return event, nil
		}
	}
}

// nextEvent returns a server-sent event, and its data.
func nextEvent(lines *bufio.Scanner) (event, data []byte, err error) {
	for lines.Scan() {
		line := lines.Bytes()
		if event = append(append(event, line...), '\n'); len(event) > mostPiece {
			return nil, nil, errTooLarge
		} else if len(line) == 0 {
			return event, data, nil
		}
		if value, is := bytes.CutPrefix(line, []byte("data:")); is {
			data = append(append(data, value...), '\n')
		}
	}
	switch err = lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, nil, errTooLarge
	case err == nil && json.Valid(data): // some endpoints leave out the last blank line
		return append(event, '\n'), data, nil
	}
	return nil, nil, cmp.Or(err, io.EOF)
}
