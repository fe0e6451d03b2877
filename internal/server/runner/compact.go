package runner

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// mostTranscriptBytes keeps a request with many files under what providers take.
	mostTranscriptBytes = 24 << 20
	mostSummaryTokens   = 16384
	shortestClip        = 200

	askForSummary = "[The conversation is about to be replaced by a summary, which you write now. Call no tool. " +
		"Give all that is needed to go on: what the user has asked for, in their words where those matter; what has been done, found and decided; " +
		"the files, names and values involved; what has failed; and what remains to do.]"
	beforeSummary = "[The conversation so far was too long, and has been replaced by this summary of it.]\n\n"
)

// filling says how full the model's context is. Its JSON is a stored format.
type filling struct {
	// Tokens is the last reply's count, and a guess for what has come since. Bytes is the transcript's size.
	Tokens int64 `json:"tokens,omitempty"`
	Bytes  int   `json:"bytes,omitempty"`
	// Answered is the last message that may be summarised. Later ones have yet to reach the model as they are.
	Answered int64 `json:"answered,omitempty"`
	// Overflowed is set when the model has refused the transcript as too long, and Compacted until the next reply.
	Overflowed bool `json:"overflowed,omitempty"`
	Compacted  bool `json:"compacted,omitempty"`
}

func (f *filling) add(messages ...model.Message) {
	f.Tokens += model.Request{Messages: messages}.Estimate()
	for _, message := range messages {
		mapBlocks(message, func(block wire.Block) wire.Block {
			f.Bytes += len(block.Text) + len(block.Source)
			return block
		})
	}
}

func (f *filling) answered(seq int64, usage model.Usage) {
	// An endpoint may report nothing, or only what it has not cut off.
	f.Tokens, f.Answered, f.Compacted = max(usage.Total(), f.Tokens), seq, false
	if usage.Total() > f.Tokens/2 {
		f.Tokens = usage.Total()
	}
}

func weigh(messages []model.Message) (f filling) {
	f.add(messages...)
	return f
}

// compaction splits a transcript into what a summary replaces, and what stays.
type compaction struct{ head, tail []entry }

func (a *attempt) planCompaction() *compaction {
	full := a.context.Tokens > a.info.Context*3/4 || a.context.Bytes > mostTranscriptBytes
	if due := a.context.Overflowed || full && !a.context.Compacted; !due {
		return nil
	}
	keep := a.info.Context / 4
	if a.context.Compacted {
		keep = 0 // once was not enough
	}
	return split(a.transcript, a.context.Answered, keep)
}

func isResult(e entry) bool { return len(e.Parts) > 0 && e.Parts[0].Result != nil }

// split leaves the new messages in the tail, and the last calls with their results
// if those fit in keep tokens. It never parts a call from its result. It returns nil if nothing can go.
func split(transcript []entry, answered, keep int64) *compaction {
	cut := len(transcript)
	for cut > 0 && transcript[cut-1].seq > answered && !isResult(transcript[cut-1]) {
		cut--
	}
	reply := cut - 1
	for reply > 0 && isResult(transcript[reply]) {
		reply--
	}
	if reply > 0 && reply < cut-1 {
		if size := weigh(messagesOf(transcript[reply:])); size.Tokens <= keep && size.Bytes < mostTranscriptBytes/2 {
			cut = reply
		}
	}
	if !slices.ContainsFunc(transcript[:cut], func(e entry) bool { return e.Role != model.System }) {
		return nil
	}
	return &compaction{transcript[:cut], transcript[cut:]}
}

func (a *attempt) compact(ctx context.Context, plan *compaction) record {
	head := messagesOf(plan.head)
	room := a.info.Context*3/4 - a.request(nil).Estimate()
	if a.overflows > 1 { // the guess at its size has been too low
		room = min(room, weigh(head).Tokens) >> (a.overflows - 1)
	}
	request := a.request(append(shrink(head, room), model.NewMessage(model.User, wire.Text(askForSummary))))
	request.NoCalls, request.MostOutput = true, min(mostSummaryTokens, a.info.Context/8)
	reply, err := a.d.r.Models.Stream(ctx, request)
	if err == nil && (strings.TrimSpace(reply.Message.Text()) == "" || reply.Stop == model.Refusal) {
		err = &model.Error{Fault: model.Broken, Message: "the model has given no summary of a conversation that is too long"}
	}
	a.transcript = nil // it is about to change
	return a.ended(ctx, reply, err, func(s *session) {
		s.endRequest(reply.Usage, false)
		s.replaceHead(plan, reply.Message.Text())
		s.emit(wire.Event{Type: wire.ContextCompacted})
	})
}

func (s *session) replaceHead(plan *compaction, summary string) {
	kept := []model.Message{model.NewMessage(model.User, wire.Text(beforeSummary+summary))}
	for _, e := range plan.head {
		if e.Role == model.System { // they hold for all later turns
			kept = append(kept, e.Message)
		}
	}
	places := plan.head[len(plan.head)-len(kept):]
	last := places[len(places)-1].seq
	s.ok(s.tx.CutTranscript(s.ID, last))
	for i, message := range kept {
		s.rewrite(places[i].seq, message)
	}
	for _, e := range plan.tail {
		if e.Role == model.Assistant { // its thinking is signed together with what came before it
			s.rewrite(e.seq, withoutThinking(e.Message))
		}
	}
	s.Context = filling{Answered: max(s.Context.Answered, last), Compacted: true}
	s.Context.add(append(kept, messagesOf(plan.tail)...)...)
	s.Setbacks.Failures = 0
}

func withoutThinking(message model.Message) model.Message {
	message.Parts = slices.DeleteFunc(slices.Clone(message.Parts), func(part model.Part) bool { return part.Thinking != nil })
	return message
}

// shrink fits messages into some tokens, for a summary. It cuts the middle out
// of the longest texts, and then leaves out the oldest replies with what follows them.
func shrink(messages []model.Message, room int64) []model.Message {
	fits := func() bool {
		size := weigh(messages)
		return size.Tokens <= room && size.Bytes <= mostTranscriptBytes
	}
	for whole, most := messages, max(int(room)*2, shortestClip); !fits() && most >= shortestClip; most /= 2 {
		messages = nil
		for _, message := range whole {
			messages = append(messages, clipMessage(message, most))
		}
	}
	isReply := func(m model.Message) bool { return m.Role == model.Assistant }
	for !fits() {
		first := slices.IndexFunc(messages, isReply)
		length := slices.IndexFunc(messages[first+1:], isReply) + 1
		if length == 0 {
			break
		}
		messages = slices.Delete(messages, first, first+length)
	}
	return messages
}

func clipMessage(message model.Message, most int) model.Message {
	message = mapBlocks(withoutThinking(message), func(block wire.Block) wire.Block {
		if block.Type != "text" {
			return wire.Text("[" + block.Type + " left out]")
		}
		return wire.Text(clip(block.Text, most))
	})
	for i, part := range message.Parts {
		if part.Call != nil && len(part.Call.Input) > most {
			input, _ := json.Marshal(object{"shortened": clip(string(part.Call.Input), most)}) // a string always encodes
			message.Parts[i].Call = &model.Call{ID: part.Call.ID, Name: part.Call.Name, Input: input}
		}
	}
	return message
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most/2]+"\n[…]\n"+text[len(text)-most/2:], "")
}
