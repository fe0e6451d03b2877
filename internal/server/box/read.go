package box

import (
	"bytes"
	"context"
	"encoding/base64"
	"math"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/tools/files"
	"github.com/paddock/paddock/internal/tools/spec"
)

const (
	mostRead = 256 << 10
	// mostImage is 5 MiB in base64, which is as much as models take.
	mostImage = 5 << 20 / 4 * 3
	// mostPages bounds the search for a line, at 4 MiB a page.
	mostPages = 64
)

type readInput struct {
	Path  string  `json:"file_path"`
	Range []int64 `json:"view_range"`
}

// lineRange gathers lines from the pieces of a file.
type lineRange struct {
	first, last, at int64
	text            []byte
}

// add reports whether more of the file is needed. The last line is taken without its end.
func (l *lineRange) add(piece []byte) (more bool) {
	for line := range bytes.Lines(piece) {
		ends := line[len(line)-1] == '\n'
		if ends && l.at == l.last {
			line = line[:len(line)-1]
		}
		if l.at >= l.first && l.at <= l.last {
			l.text = append(l.text, line...)
		}
		if ends {
			l.at++
		}
		if l.at > l.last || len(l.text) > mostRead {
			return false
		}
	}
	return true
}

// read gives the file's own text, with no line numbers, as the SDK's tool does.
func (r *running) read(ctx context.Context, in readInput) wire.ToolResult {
	lines := lineRange{first: 1, last: math.MaxInt64, at: 1}
	if len(in.Range) != 0 && len(in.Range) != 2 {
		return failure("read: view_range must be [start_line, end_line]")
	} else if len(in.Range) == 2 {
		if lines.first = in.Range[0]; in.Range[1] > 0 {
			lines.last = in.Range[1]
		}
	}
	for offset, pages := int64(0), 0; ; pages++ {
		if pages == mostPages {
			return failure("read: those lines lie too far into %s; use bash, with a program such as sed", in.Path)
		}
		page := r.call(ctx, files.ReadBytes, map[string]any{"file_path": in.Path, "offset": offset})
		kind, _, _ := strings.Cut(page.Text, "\n")
		switch isImage := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind); {
		case page.State != spec.Success:
			page.Text = strings.Replace(page.Text, "list it with ls", "list it with bash", 1)
			return answerOf(page)
		case isImage && len(page.Data) > mostImage:
			return failure("read: %s is an image of more than %d bytes; make a smaller copy, and read that", in.Path, mostImage)
		case isImage:
			source := wire.Source{Type: "base64", MediaType: kind, Data: base64.StdEncoding.EncodeToString(page.Data)}
			return wire.ToolResult{Content: []wire.Block{wire.Media("image", source)}}
		case offset == 0 && bytes.IndexByte(page.Data[:min(len(page.Data), 64<<10)], 0) >= 0:
			return failure("read: %s is not a text file; look at it with a program, in bash", in.Path)
		}
		if offset = page.NextOffset; !lines.add(page.Data) || offset == 0 {
			break
		}
	}
	if len(lines.text) > mostRead {
		return failure("read: that much of %s exceeds the limit of %d bytes; ask for fewer lines with view_range, such as [1, 500], or use bash", in.Path, mostRead)
	}
	return answer(strings.ToValidUTF8(string(lines.text), "\uFFFD"), false)
}
