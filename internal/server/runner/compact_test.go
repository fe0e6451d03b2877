package runner

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

// randomTranscript returns one that awaits a reply, and its last reply's seq.
func randomTranscript(random *rand.Rand) (entries []entry, answered int64) {
	add := func(m model.Message) { entries = append(entries, entry{int64(len(entries) + 1), m}) }
	text := func() wire.Block { return wire.Text(strings.Repeat("é", 1<<random.IntN(15))) }
	add(model.NewMessage(model.User, text()))
	for turn := range random.IntN(8) {
		reply, calls := model.NewMessage(model.Assistant, text()), random.IntN(3)
		for i := range calls {
			input, _ := json.Marshal(text())
			reply.Parts = append(reply.Parts, model.Part{Call: &model.Call{ID: fmt.Sprint(turn, i), Input: input}})
		}
		add(reply)
		answered = int64(len(entries))
		for _, i := range random.Perm(calls) {
			add(model.Message{Role: model.User, Parts: []model.Part{{Result: &model.Result{CallID: fmt.Sprint(turn, i), Content: []wire.Block{text()}}}}})
		}
		if calls == 0 || random.IntN(2) == 0 {
			add(model.NewMessage(model.User, text()))
		}
		if random.IntN(4) == 0 {
			add(model.NewMessage(model.System, wire.Text("rule")))
		}
	}
	return entries, answered
}

// paired reports whether each call has its result, and each result its call.
func paired(messages []model.Message) bool {
	var open []string
	for _, message := range messages {
		for _, part := range message.Parts {
			if part.Call != nil {
				if open = append(open, part.Call.ID); !json.Valid(part.Call.Input) {
					return false
				}
			} else if part.Result != nil {
				i := slices.Index(open, part.Result.CallID)
				if i < 0 {
					return false
				}
				open = slices.Delete(open, i, i+1)
			}
		}
	}
	return len(open) == 0
}

func TestCompactionKeepsCallsWithResultsAndNewMessagesWhole(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		transcript, answered := randomTranscript(random)
		before := weigh(messagesOf(transcript))
		plan := split(transcript, answered, random.Int64N(20_000))
		if (plan == nil) != (answered == 0) {
			t.Fatalf("seed %d: got the plan %v with %d answered", seed, plan, answered)
		} else if plan == nil {
			continue
		}
		if slices.ContainsFunc(plan.head, func(e entry) bool { return e.seq > answered && !isResult(e) }) {
			t.Errorf("seed %d: a message is summarised before the model has seen it", seed)
		}
		room := 1000 + random.Int64N(20_000)>>random.IntN(12)
		shrunk := shrink(messagesOf(plan.head), room)
		if !paired(messagesOf(plan.head)) || !paired(messagesOf(plan.tail)) || !paired(shrunk) {
			t.Errorf("seed %d: a call is parted from its result", seed)
		}
		if size := weigh(shrunk).Tokens; size > room || shrunk[0].Role != model.User || weigh(messagesOf(transcript)) != before {
			t.Errorf("seed %d: %d tokens in room for %d, or the transcript has changed", seed, size, room)
		}
	}
}
