package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/server/wire"
)

// tool lets the SDK's runner call one of a session's sandbox.
type tool struct {
	s    *session
	name string
}

func (t tool) Name() string { return t.name }

// Description and InputSchema are empty, since the service describes the tools to the model.
func (tool) Description() string { return "" }

func (tool) InputSchema() anthropic.BetaToolInputSchemaParam {
	return anthropic.BetaToolInputSchemaParam{}
}

// Execute's error is the text of a result that is one.
func (t tool) Execute(ctx context.Context, input json.RawMessage) ([]anthropic.BetaToolResultBlockParamContentUnion, error) {
	s := t.s
	s.calling.Lock()
	defer s.calling.Unlock()
	switch {
	case s.unfit != nil:
		return nil, fmt.Errorf("no call of this session is run: %w", s.unfit)
	case ctx.Err() != nil || s.winding.Err() != nil || !s.lease.holds():
		return nil, errors.New("interrupted: the worker is giving up the session, and this call was not run")
	}
	result := s.box.Call(ctx, t.name, input)
	if !result.IsError {
		return blocksOf(result.Content), nil
	}
	var texts []string
	if ctx.Err() != nil {
		texts = append(texts, "interrupted: the worker stopped this call while it ran. It may have had some or all of its effect.")
	}
	for _, block := range result.Content {
		texts = append(texts, block.Text)
	}
	return nil, errors.New(strings.Join(texts, "\n"))
}

func blocksOf(content []wire.Block) []anthropic.BetaToolResultBlockParamContentUnion {
	blocks := make([]anthropic.BetaToolResultBlockParamContentUnion, len(content))
	for i, block := range content {
		var source wire.Source
		if block.Type != "image" || json.Unmarshal(block.Source, &source) != nil {
			blocks[i].OfText = &anthropic.BetaTextBlockParam{Text: block.Text}
			continue
		}
		blocks[i].OfImage = &anthropic.BetaImageBlockParam{Source: anthropic.BetaImageBlockParamSourceUnion{
			OfBase64: &anthropic.BetaBase64ImageSourceParam{Data: source.Data, MediaType: anthropic.BetaBase64ImageSourceMediaType(source.MediaType)},
		}}
	}
	return blocks
}
