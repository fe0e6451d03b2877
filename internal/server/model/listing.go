package model

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/openai/openai-go/v3"
)

const listingTime = 10 * time.Second

// has reports whether the endpoint has listed a model, and the size of its context if it said.
func (p *provider) has(name string) (size int64, has bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if size, has = p.listed[name]; !has {
		size, has = p.listed[name+":latest"] // Ollama's tag, which may be left out
	}
	return size, has
}

func (p *provider) list() map[string]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listed
}

// list asks an OpenAI-compatible endpoint for its models.
func (m *Models) list(ctx context.Context, p *provider, k key) *Error {
	call := &attempt{provider: p, key: k, client: m.client, stall: listingTime}
	asking := p.listing.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), listingTime)
		defer cancel()
		service := openai.NewModelService(call.openAIOptions()...)
		page, err := service.List(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		if err != nil {
			if p.listed == nil {
				p.listed = map[string]int64{} // so that Stream does not ask each time
			}
			return nil, err
		}
		p.listed = map[string]int64{}
		for _, entry := range page.Data {
			var size struct {
				OpenRouter int64 `json:"context_length"`
				VLLM       int64 `json:"max_model_len"`
			}
			_ = json.Unmarshal([]byte(entry.RawJSON()), &size) // few say
			p.listed[entry.ID] = max(cmp.Or(size.OpenRouter, size.VLLM), 0)
		}
		return nil, nil
	})
	select {
	case result := <-asking:
		if result.Err != nil {
			return call.classify(ctx, result.Err)
		}
		return nil
	case <-ctx.Done():
		return call.classify(ctx, ctx.Err())
	}
}

// listedIDs falls back on the last list if the endpoint is down.
func (m *Models) listedIDs(ctx context.Context, p *provider, k key) (ids []string) {
	if p.name == anthropicName {
		return nil
	}
	_ = m.list(ctx, p, k)
	for name := range p.list() {
		ids = append(ids, p.name+"/"+name)
	}
	return ids
}
