package look

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/workspace/livetree"
)

const (
	mostListed = 10_000
	mostText   = 256 << 10
	// mostSniffed is how far a NUL makes a file binary.
	mostSniffed = 8 << 10
	// lastSecond is the last that JSON can hold. A file may claim any time.
	lastSecond = 253402300799
)

// List returns a page of a directory, with its directories first. next is how many to skip for the next page, or 0.
func (t Tree) List(given string, skip int64, limit int) (entries []wire.WorkspaceEntry, next int64, truncated bool, err error) {
	o, at, err := t.find(given)
	if err != nil {
		return nil, 0, false, err
	}
	defer o.close()
	if info, err := o.info(at); err != nil {
		return nil, 0, false, err
	} else if info.Mode != livetree.Directory {
		return nil, 0, false, wire.Invalid("path: is of the kind %s, and only a directory can be listed", kindOf(info.Mode))
	}
	all, truncated, err := o.tree.Entries(o.name(at), mostListed)
	if err != nil {
		return nil, 0, false, worded(err, at)
	}
	all = t.overlay(at, all)
	rank := func(info livetree.Info) int {
		if info.Mode == livetree.Directory {
			return 0
		}
		return 1
	}
	slices.SortFunc(all, func(a, b livetree.Info) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Name, b.Name)) })
	if all = all[min(skip, int64(len(all))):]; len(all) > limit {
		all, next = all[:limit], skip+int64(limit)
	}
	for _, info := range all {
		entries = append(entries, o.describe(path.Join(at, info.Name), info))
	}
	return entries, next, truncated, nil
}

// overlay puts the places in a directory where the host has only their mount points.
func (t Tree) overlay(dir string, entries []livetree.Info) []livetree.Info {
	for _, p := range t {
		if path.Dir(p.At) != dir {
			continue
		}
		o, err := p.open()
		if err != nil {
			continue // it is not there until the sandbox next starts
		}
		if info, err := o.info(p.At); err == nil {
			info.Name = path.Base(p.At)
			entries = append(slices.DeleteFunc(entries, func(e livetree.Info) bool { return e.Name == info.Name }), info)
		}
		o.close()
	}
	return entries
}

func (o *opened) describe(at string, info livetree.Info) wire.WorkspaceEntry {
	seconds, _ := info.Stat.Mtim.Unix()
	entry := wire.WorkspaceEntry{Path: Escape(at), Kind: kindOf(info.Mode), ModifiedAt: time.Unix(min(max(seconds, 0), lastSecond), 0).UTC()}
	if isFile(info.Mode) {
		entry.SizeBytes = info.Stat.Size
	} else if info.Mode == livetree.Symlink {
		target, _ := o.tree.Target(o.name(at)) // one that has just gone has none
		entry.Target = Escape(target)
	}
	return entry
}

// open describes a path, and opens it if it is a plain file.
func (t Tree) open(given string) (entry wire.WorkspaceEntry, file *os.File, err error) {
	o, at, err := t.find(given)
	if err != nil {
		return entry, nil, err
	}
	defer o.close()
	info, err := o.info(at)
	if err == nil && isFile(info.Mode) {
		file, err = o.tree.OpenFile(o.name(at))
	}
	return o.describe(at, info), file, worded(err, at)
}

// Open opens a plain file of up to most bytes, and returns the size that it had then. The caller closes it.
func (t Tree) Open(given string, most int64) (*os.File, wire.WorkspaceEntry, error) {
	entry, file, err := t.open(given)
	switch {
	case err != nil:
		return nil, entry, err
	case file == nil:
		return nil, entry, wire.Invalid("path: is of the kind %s, and only a plain file can be downloaded", entry.Kind)
	case entry.SizeBytes > most:
		_ = file.Close() // nothing was written
		return nil, entry, wire.TooLarge("path: the file has %d bytes, and at most %d can be downloaded; have the agent compress or split it", entry.SizeBytes, most)
	}
	return file, entry, nil
}

// Text describes a path of any kind, and reads a part of it if it is text.
func (t Tree) Text(given string, offset int64) (text wire.WorkspaceText, err error) {
	var file *os.File
	if text.WorkspaceEntry, file, err = t.open(given); file == nil {
		return text, err
	}
	defer file.Close()
	start, err := readAt(file, 0, mostSniffed)
	if text.Binary = isBinary(start); err != nil || text.Binary || offset >= text.SizeBytes {
		return text, err
	}
	data, err := readAt(file, offset, int(min(mostText+1, text.SizeBytes-offset)))
	if len(data) > mostText {
		data = cut(data, mostText)
		text.NextOffset = new(offset + int64(len(data)))
	}
	text.Text = strings.ToValidUTF8(string(data), "\uFFFD")
	return text, err
}

func readAt(file *os.File, offset int64, most int) ([]byte, error) {
	data := make([]byte, most)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func isBinary(data []byte) bool { return bytes.IndexByte(data[:min(len(data), mostSniffed)], 0) >= 0 }

// cut shortens what has more than most bytes, after a line if it can, and else between characters.
func cut(data []byte, most int) []byte {
	if end := bytes.LastIndexByte(data[:most], '\n'); end >= 0 {
		return data[:end+1]
	}
	end := most
	for end > most-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return data[:end]
}
