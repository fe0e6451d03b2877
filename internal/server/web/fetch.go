package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/server/readable"
	"github.com/paddock/paddock/internal/server/wire"
)

const (
	// mostShown is the bytes of text in one result, and mostOfRefusal those of a page that tells of an error.
	mostShown     = 100 << 10
	mostOfRefusal = 2 << 10
	// bytesPerToken is less than prose has, so that max_content_tokens errs on the short side.
	bytesPerToken = 3
)

type fetchInput struct {
	URL    string `json:"url"`
	Offset int    `json:"offset"`
}

// Fetch is web_fetch.
func (t *Tools) Fetch(ctx context.Context, route Route, c Call) wire.ToolResult {
	s, room := t.share(c.Workspace), mostShown
	if tokens := c.Options.MaxContentTokens; tokens != nil {
		room = int(min(*tokens, mostShown/bytesPerToken)) * bytesPerToken
	}
	return run(ctx, s, wire.WebFetch, c.Input, func(in fetchInput) (string, error) {
		if in.Offset < 0 {
			return "", errors.New("offset must not be negative")
		}
		patience := cmp.Or(t.patience, requestTime)
		bounded, cancel := context.WithCancel(ctx)
		defer cancel()
		clock := startStopwatch(patience, cancel)
		p, err := route.download(bounded, in.URL, c.Options, clock)
		clock.pause()
		switch {
		case err != nil && bounded.Err() != nil && ctx.Err() == nil:
			return "", fmt.Errorf("the download did not end in %s", patience)
		case err != nil:
			return "", err
		case p.cut && p.IsPDF():
			return "", fmt.Errorf("the PDF has more than %d MiB", mostBody>>20)
		}
		text, err := s.readers.with(ctx, func() (string, error) { return readable.Text(ctx, p.Document, c.Log) })
		if p.status >= http.StatusMultipleChoices {
			return "", fmt.Errorf("%s answered %d %s\n\n%s", p.URL, p.status, http.StatusText(p.status), text[:boundary(text, min(room, mostOfRefusal))])
		} else if err != nil {
			return "", fmt.Errorf("%s cannot be read: %w", p.URL, err)
		}
		return p.show(text, in.Offset, room)
	})
}

func (p *page) show(text string, offset, room int) (string, error) {
	if offset > 0 && offset >= len(text) {
		return "", fmt.Errorf("offset is past the end of the text, which has %d bytes", len(text))
	}
	start := boundary(text, offset)
	end := boundary(text, start+max(room, utf8.UTFMax))
	shown := "URL: " + p.URL + "\n\n" + text[start:end]
	switch {
	case end < len(text):
		shown += fmt.Sprintf("\n\n[the text has %d bytes; continue with offset=%d]", len(text), end)
	case p.cut:
		shown += fmt.Sprintf("\n\n[only the first %d MiB were downloaded]", mostBody>>20)
	case strings.TrimSpace(text) == "":
		shown += "[it has no text; it may need scripts, or hold only pictures]"
	}
	return shown, nil
}

// boundary returns the start of the character that a position falls in, or the text's end.
func boundary(text string, at int) int {
	for at < len(text) && at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return min(at, len(text))
}
