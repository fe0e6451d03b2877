package relay

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/server/model"
)

const (
	messagesUsage  = `"usage":{"input_tokens":10,"output_tokens":20,"cache_read_input_tokens":30,"cache_creation_input_tokens":40}`
	chatUsage      = `"usage":{"prompt_tokens":80,"completion_tokens":20,"prompt_tokens_details":{"cached_tokens":30,"cache_write_tokens":40}}`
	responsesUsage = `"usage":{"input_tokens":80,"output_tokens":20,"input_tokens_details":{"cached_tokens":30,"cache_write_tokens":40}}`
)

// delta is an event with a piece of text.
func delta(path, text string) string {
	return fmt.Sprintf(map[string]string{
		messagesPath:  `{"type":"content_block_delta","delta":{"text":%q}}`,
		chatPath:      `{"choices":[{"delta":{"content":%q}}]}`,
		responsesPath: `{"type":"response.output_text.delta","delta":%q}`,
	}[path], text)
}

func TestAnswersPassAndAreMetered(t *testing.T) {
	t.Parallel()
	for path, answers := range map[string][]string{
		messagesPath: {
			`{"type":"message","content":[{"text":"` + realKey + `"}],` + messagesUsage + `}`,
			events(`{"type":"message_start","message":{`+strings.Replace(messagesUsage, "20", "1", 1)+`}}`, delta(messagesPath, realKey),
				`{"type":"message_delta","usage":{"output_tokens":20}}`, `{"type":"message_stop"}`),
		},
		chatPath: {
			`{"choices":[{"message":{"content":"` + realKey + `"},"finish_reason":"stop"}],` + chatUsage + `}`,
			events(delta(chatPath, realKey), `{"choices":[{"finish_reason":"stop"}],"usage":null}`, `{"choices":[],`+chatUsage+`}`, "[DONE]"),
			events(`{"choices":[{"finish_reason":"stop"}],` + chatUsage + `}`),
		},
		responsesPath: {
			`{"error":null,"output":["` + realKey + `"],` + responsesUsage + `}`,
			events(delta(responsesPath, realKey), `{"type":"response.completed",`+"\ndata: "+`"response":{`+responsesUsage+`}}`),
		},
	} {
		for _, text := range answers {
			r := newRig(t, path, answering(200, text))
			got := r.post(path, asking(`"stream":true`))
			if got.status != 200 || got.cut || got.body != strings.ReplaceAll(text, realKey, "[the credential]") || strings.Contains(fmt.Sprint(got.header), realKey) {
				t.Errorf("%s: got %+v", text, got)
			}
			if outcome, want := <-r.outcomes, (Outcome{Usage: model.Usage{Input: 10, Output: 20, CacheRead: 30, CacheWrite: 40}, Cost: 100_000}); outcome != want {
				t.Errorf("%s: got %+v, want %+v", text, outcome, want)
			}
		}
	}
}

func TestRequestThatIsCutOffIsCharged(t *testing.T) {
	t.Parallel()
	prompt := asking(`"tools":[],"temperature":"` + strings.Repeat("word", 500) + `"`)
	for _, path := range []string{messagesPath, chatPath, responsesPath} {
		for _, by := range []string{"the harness", "Close", "the provider", "the harness, before any answer"} {
			piece, taken := events(delta(path, strings.Repeat("word", 100))), make(chan struct{})
			early := strings.HasSuffix(by, "answer")
			r := newRig(t, path, func(w http.ResponseWriter, request *http.Request) {
				if close(taken); !early {
					answering(200, piece)(w, request)
				}
				if by != "the provider" {
					<-request.Context().Done()
				}
			})
			ctx, hangUp := context.WithCancel(t.Context())
			if early {
				go func() { <-taken; hangUp() }()
			}
			want, output := model.Cancelled, int64(0)
			if response, err := r.open(ctx, http.MethodPost, path, prompt); !early {
				must(t, err)
				_, err = io.ReadFull(response.Body, make([]byte, len(piece)))
				must(t, err)
				switch output = 100; by {
				case "Close":
					r.Close()
				case "the provider":
					want = model.Broken
				default:
					hangUp()
				}
				if _, err := io.ReadAll(response.Body); err == nil {
					t.Errorf("%s, cut by %s: the answer seems whole", path, by)
				}
				_ = response.Body.Close()
			}
			o := <-r.outcomes
			if hangUp(); o.Failure == nil || o.Failure.Fault != want || o.Usage.Input < 500 || o.Usage.Output != output || o.Cost != model.Cost(1000*o.Usage.Total()) {
				t.Errorf("%s, cut by %s: got %+v", path, by, o)
			}
		}
	}
}

func TestRequestThatBreaksBeforeAnyOutputIsCharged(t *testing.T) {
	t.Parallel()
	for text, charged := range map[string]bool{
		events(`{"type":"response.created","response":{}}`):   true,
		events(`{"type":"error","error":{"message":"busy"}}`): false,
	} {
		r := newRig(t, responsesPath, answering(200, text))
		r.post(responsesPath, asking(`"stream":true`))
		if o := <-r.outcomes; o.Failure == nil || (o.Cost > 0) != charged {
			t.Errorf("%s: got %+v", text, o)
		}
	}
}

func TestFailuresAreClassifiedAndHoldNoKey(t *testing.T) {
	t.Parallel()
	failure := func(kind, message string) string {
		return fmt.Sprintf(`{"type":"error","error":{"type":%q,"code":"c","message":%q}}`, kind, message)
	}
	for _, c := range []struct {
		status int
		text   string
		fault  model.Fault
		passed int
		words  string
	}{
		{401, failure("authentication_error", "bad key ..."+realKey[14:]), model.Authentication, 401, "paddockd auth status"},
		{403, failure("permission_error", "not for ..."+realKey[14:]), model.Authentication, 403, "paddockd auth status"},
		{429, failure("rate_limit_error", "slow down, "+realKey), model.RateLimited, 429, "slow down"},
		{400, failure(realKey, "prompt is too long: 9 tokens > 8"), model.ContextSize, 400, "prompt is too long: 9 tokens"},
		{502, "<html>" + realKey, model.Overloaded, 502, "Bad Gateway"},
		{307, "", model.Malformed, 400, "redirect"},
		{200, "<html>" + realKey, model.Broken, 502, "not JSON"},
		{200, events(failure("overloaded_error", "busy "+realKey)), model.Overloaded, 200, "busy"},
		{200, events(`{"type":"error","error":{"message":"busy ` + strings.ReplaceAll(realKey, "/", `\/`) + `"}}`), model.Overloaded, 200, "busy"},
		{200, events(failure("authentication_error", "bad key ..."+realKey[14:])), model.Authentication, 200, "paddockd auth status"},
		{200, "data: " + strings.Repeat("a", mostPiece), model.Malformed, 200, ""},
	} {
		r := newRig(t, messagesPath, answering(c.status, c.text))
		got, outcome := r.post(messagesPath, asking(`"stream":true`)), <-r.outcomes
		if got.status != c.passed || !strings.Contains(got.body, c.words) || strings.Contains(fmt.Sprint(got, outcome.Failure), realKey[14:]) || len(r.seen()) != 1 {
			t.Errorf("%d %.100s: got %+v", c.status, c.text, got)
		}
		if outcome.Failure == nil || outcome.Failure.Fault != c.fault || c.status != 200 && outcome.Cost != 0 {
			t.Errorf("%d %.100s: got %+v, want %s", c.status, c.text, outcome, c.fault)
		}
		if c.status == 429 && got.header.Get("Retry-After") != "7" {
			t.Errorf("the harness is not told how long to wait: %v", got.header)
		}
	}
}

func TestRequestsBeyondTheBoundWait(t *testing.T) {
	t.Parallel()
	const most, more = room / leastShare, 4
	arrived, leave := make(chan struct{}, most+more), make(chan struct{})
	r := newRig(t, messagesPath, func(w http.ResponseWriter, request *http.Request) {
		arrived <- struct{}{}
		<-leave
		answering(200, `{}`)(w, request)
	})
	var all sync.WaitGroup
	for range most + more {
		all.Go(func() {
			if got := r.post(messagesPath, asking(`"system":""`)); got.status != 200 {
				t.Errorf("got %+v", got)
			}
		})
	}
	for n := 1; n <= most+more; n++ {
		if n > most {
			leave <- struct{}{}
		}
		<-arrived
		if atOnce := len(r.seen()) - len(r.outcomes); atOnce > most {
			t.Errorf("%d requests are at the provider at once", atOnce)
		}
	}
	close(leave)
	all.Wait()
}
