package model

import "github.com/paddock/paddock/internal/server/wire"

const (
	bytesPerToken = 4
	// A picture or a page costs about this much, whatever the size of its file.
	bytesForMedia = 1500 * bytesPerToken
)

func tokensIn(bytes int) int64 { return int64((bytes + bytesPerToken - 1) / bytesPerToken) }

// Estimate guesses how many tokens a request has.
func (r Request) Estimate() int64 {
	size := len(r.System)
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	for _, message := range r.Messages {
		for _, part := range message.Parts {
			switch {
			case part.Block != nil:
				size += sizeOf(*part.Block)
			case part.Thinking != nil:
				size += len(part.Thinking.Text)
			case part.Call != nil:
				size += len(part.Call.Name) + len(part.Call.Input)
			case part.Result != nil:
				size += sizeOf(part.Result.Content...)
			}
		}
	}
	return tokensIn(size)
}

func sizeOf(blocks ...wire.Block) (size int) {
	for _, block := range blocks {
		if text, is := AsText(block); is {
			size += len(text)
		} else {
			size += bytesForMedia
		}
	}
	return size
}
