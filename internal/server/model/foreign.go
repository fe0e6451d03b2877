package model

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
)

// plainID matches the IDs of calls that both Anthropic and OpenAI take.
var plainID = regexp.MustCompile(`^[\w-]{1,40}$`)

// adopted returns the transcript with other models' calls in a form that this one's provider takes:
// with a plain ID, the same in each request, and without what was meant for their own endpoint.
func (e *exchange) adopted() []Message {
	messages, renamed := slices.Clone(e.Messages), map[string]string{}
	for i, message := range messages {
		messages[i].Parts = slices.Clone(message.Parts)
		for j, part := range message.Parts {
			if part.Call != nil && message.Model != e.info.ID {
				call := *part.Call
				if call.Extra = nil; !plainID.MatchString(call.ID) {
					sum := sha256.Sum256([]byte(call.ID))
					call.ID = "call_" + hex.EncodeToString(sum[:12])
					renamed[part.Call.ID] = call.ID
				}
				messages[i].Parts[j].Call = &call
			} else if part.Result != nil && renamed[part.Result.CallID] != "" {
				result := *part.Result
				result.CallID = renamed[result.CallID]
				messages[i].Parts[j].Result = &result
			}
		}
	}
	return messages
}

// beganWithoutThinking reports that the calls under way were started by a reply with no thinking
// of this model's. A Claude that thinks on a budget cannot start to in the middle of them.
func beganWithoutThinking(rounds []*round) bool {
	first := len(rounds) - 1
	for first > 0 && rounds[first].results != nil {
		first--
	}
	return rounds[first].reply != nil && rounds[first].reply[0].Thinking == nil
}
