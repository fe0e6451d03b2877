package look

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

// mostDiffed bounds each of the two texts, and mostDiff what is sent of their diff.
const mostDiffed, mostDiff = 1 << 20, 512 << 10

// Why there is no diff, or why a directory is a gap.
const (
	binary     = "binary"
	tooLarge   = "too_large"
	notAFile   = "not_a_file"
	unreadable = "unreadable"
	noBaseline = "no_baseline"
)

// content returns the text of a file or a link, or why there is none. What is absent is empty.
func (o *opened) content(at string, info livetree.Info) (data []byte, noDiff string) {
	switch {
	case info.Mode == livetree.Absent:
		return nil, ""
	case info.Mode == livetree.Directory, info.Mode == livetree.Other:
		return nil, notAFile
	case info.Stat.Size > mostDiffed:
		return nil, tooLarge
	}
	text := bytes.NewBuffer(make([]byte, 0, info.Stat.Size+bytes.MinRead))
	if o.copy(text, at, info, mostDiffed) != nil {
		return nil, unreadable
	} else if isBinary(text.Bytes()) {
		return nil, binary
	}
	return text.Bytes(), ""
}

// change is a path's two states.
type change struct {
	at, status string
	in         *opened
	was        *original
	now        livetree.Info
}

func (c change) brief() wire.WorkspaceChange {
	brief := wire.WorkspaceChange{Path: Escape(c.at), Status: c.status, Kind: kindOf(c.now.Mode)}
	if c.was != nil {
		brief.OldKind = kindOf(c.was.mode)
	}
	return brief
}

// compare counts the lines that differ, and returns their hunks.
func (c change) compare() (described wire.WorkspaceChange, hunks []byte) {
	described = c.brief()
	before, why := c.was.content()
	after, whyNow := c.in.content(c.at, c.now)
	if described.NoDiff = cmp.Or(whyNow, why); described.NoDiff != "" {
		return described, nil
	}
	// This diff takes no more than n log n, whatever the texts.
	all := diff.Diff("a", before, "b", after)
	if first := bytes.Index(all, []byte("@@")); first >= 0 {
		hunks = all[first:]
	}
	described.LinesAdded, described.LinesRemoved = new(bytes.Count(hunks, []byte("\n+"))), new(bytes.Count(hunks, []byte("\n-")))
	return described, hunks
}

// Diff compares one path with how it first was.
func (t Tree) Diff(given string) (result wire.WorkspaceDiff, err error) {
	o, at, err := t.find(given)
	if err != nil {
		return result, err
	}
	defer o.close()
	base, err := loadBaseline(o.Baseline, o.rest(at))
	if errors.Is(err, errLaterBaseline) {
		return result, wire.Conflict("path: %s", err)
	} else if err != nil || o.Baseline != "" && (tooDeep(o.rest(at)) || strings.Contains("/"+o.rest(at)+"/", "/"+gitDir+"/")) {
		base.close()
		return result, wire.Conflict("path: how it first was has not been kept; it can still be read")
	}
	defer base.close()
	c := change{at: at, in: o, was: base.files[o.rest(at)]}
	if c.now, err = o.tree.Info(o.name(at)); err != nil {
		return result, worded(err, at)
	}
	switch isDir := c.now.Mode == livetree.Directory; {
	case c.was == nil && isDir:
		return result, wire.Invalid("path: is a directory; name a file in it")
	case c.was == nil && c.now.Mode == livetree.Absent:
		return result, wire.NotFound("path", given)
	case isDir, c.now.Mode == livetree.Absent:
		c.status, c.now = removed, livetree.Info{}
	case c.was == nil && !o.Given:
		c.status = added
	case o.Given || o.same(at, c.was, c.now):
		c.status = unchanged
		return wire.WorkspaceDiff{WorkspaceChange: c.brief()}, nil
	default:
		c.status = modified
	}
	described, hunks := c.compare()
	if result.Truncated = len(hunks) > mostDiff; result.Truncated {
		hunks = cut(hunks, mostDiff)
	}
	result.WorkspaceChange, result.Diff = described, strings.ToValidUTF8(string(hunks), "\uFFFD")
	return result, nil
}
