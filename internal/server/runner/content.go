package runner

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/wire"
)

// mediaTypes are what the models read, by the type of block.
var mediaTypes = map[string][]string{
	"image":    {"image/png", "image/jpeg", "image/gif", "image/webp"},
	"document": {"application/pdf", "text/plain"},
}

// fieldsOf lists the fields of each type of block, and of source, besides "type".
var (
	fieldsOfBlock = map[string][]string{
		"text": {"text"}, "image": {"source"}, "document": {"source", "title", "context"}, "search_result": {"source", "title", "content", "citations"},
	}
	fieldsOfSource = map[string][]string{"base64": {"data", "media_type"}, "text": {"data", "media_type"}, "url": {"url"}, "file": {"file_id"}}
)

func saysSomething(block wire.Block) bool {
	return block.Type != "text" || strings.TrimSpace(block.Text) != ""
}

// readVariant decodes a union's member into a struct that has the fields of them all.
func readVariant(data json.RawMessage, into any, at string, kinds []string, fields map[string][]string) error {
	kind, err := wire.Variant(data, at)
	if err != nil {
		return err
	} else if !slices.Contains(kinds, kind) {
		return wire.Unsupported(fmt.Sprintf("%s.type %.100q", at, kind), "the types here are: "+strings.Join(kinds, ", "))
	}
	var given map[string]json.RawMessage
	_ = json.Unmarshal(data, &given) // Variant has done the same
	for name := range given {
		if name != "type" && !slices.Contains(fields[kind], name) {
			return wire.Unsupported(fmt.Sprintf("%s.%.100s", at, name), "the fields here are: type, "+strings.Join(fields[kind], ", "))
		}
	}
	return wire.Decode(data, into, at)
}

func readBlocks(given []json.RawMessage, at string, kinds ...string) ([]wire.Block, error) {
	blocks := make([]wire.Block, len(given))
	for i, data := range given {
		at := fmt.Sprintf("%s[%d]", at, i)
		if err := readVariant(data, &blocks[i], at, kinds, fieldsOfBlock); err != nil {
			return nil, err
		}
		if err := checkBlock(blocks[i], data, at); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

func checkBlock(block wire.Block, data json.RawMessage, at string) error {
	switch block.Type {
	case "text":
		return wire.CheckLength(at+".text", block.Text, 1, mostEventBytes)
	case "search_result":
		var inner struct {
			Source  string
			Content []json.RawMessage
		}
		if json.Unmarshal(data, &inner) != nil || inner.Source == "" || block.Title == "" || len(inner.Content) == 0 || block.Citations == nil {
			return wire.Invalid("%s: needs a source and a title, which are strings, and content and citations", at)
		}
		_, err := readBlocks(inner.Content, at+".content", "text")
		return err
	}
	return checkSource(block, at+".source")
}

func checkSource(block wire.Block, at string) error {
	kinds := []string{"base64", "url", "file"}
	if block.Type == "document" {
		kinds = append(kinds, "text")
	}
	var source wire.Source
	if err := readVariant(block.Source, &source, at, kinds, fieldsOfSource); err != nil {
		return err
	}
	switch source.Type {
	case "base64":
		if data, err := base64.StdEncoding.DecodeString(source.Data); err != nil || len(data) == 0 {
			return wire.Invalid("%s.data: must be base64", at)
		} else if !slices.Contains(mediaTypes[block.Type], source.MediaType) {
			return wire.Invalid("%s.media_type: must be one of %s", at, strings.Join(mediaTypes[block.Type], ", "))
		}
	case "text":
		if source.MediaType != "text/plain" || source.Data == "" {
			return wire.Invalid("%s: needs data, and the media_type text/plain", at)
		}
	case "url":
		if address, err := url.Parse(source.URL); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			return wire.Invalid("%s.url: must be an http or https URL", at)
		}
	}
	return nil
}

// attachments reads the files that a request names. The transcript gets their
// data, so that it stays as the model has seen it when a file is deleted.
type attachments struct {
	boxes     *box.Manager
	workspace string
	left      int64
}

func (a *attachments) inline(ctx context.Context, blocks []wire.Block, at string) ([]wire.Block, error) {
	blocks = slices.Clone(blocks)
	for i, block := range blocks {
		var source wire.Source
		if mediaTypes[block.Type] == nil || json.Unmarshal(block.Source, &source) != nil {
			continue
		}
		var data []byte
		var err error
		switch {
		case source.Type == "file":
			_, data, err = a.boxes.ReadFile(ctx, a.workspace, source.FileID, max(a.left, 1))
			a.left -= int64(len(data))
		case source.Type == "base64" && source.MediaType == "text/plain": // which models take only as text
			data, err = base64.StdEncoding.DecodeString(source.Data)
		default:
			continue
		}
		if err == nil {
			source, err = sourceOf(block.Type, data)
		}
		if worded, ok := errors.AsType[*wire.Error](err); ok {
			placed := *worded
			placed.Message = fmt.Sprintf("%s[%d].source: %s", at, i, worded.Message)
			return nil, &placed
		} else if err != nil {
			return nil, err
		}
		blocks[i].Source = wire.Media(block.Type, source).Source
	}
	return blocks, nil
}

// sourceOf goes by a file's content, since an upload's declared type is often a guess.
func sourceOf(kind string, data []byte) (wire.Source, error) {
	switch found := http.DetectContentType(data); {
	case slices.Contains(mediaTypes[kind], found):
		return wire.Source{Type: "base64", MediaType: found, Data: base64.StdEncoding.EncodeToString(data)}, nil
	case kind == "document" && len(data) > 0 && utf8.Valid(data):
		return wire.Source{Type: "text", MediaType: "text/plain", Data: string(data)}, nil
	}
	return wire.Source{}, wire.Invalid("the content is not one of %s; add the file to the session as a resource instead", strings.Join(mediaTypes[kind], ", "))
}
