package gitrepo

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"slices"
)

// maxSplitSize bounds the part of a split index that is held in memory.
const maxSplitSize = 128 << 20

// scanSplit visits an index that may list only its differences from a shared one.
func scanSplit(index *indexReader, gitDir string, visit func(IndexEntry) bool) error {
	var own []IndexEntry
	size := 0
	err := index.scan(func(entry IndexEntry) bool {
		own = append(own, IndexEntry{bytes.Clone(entry.Name), bytes.Clone(entry.ID), entry.Mode})
		size += len(entry.Name) + 128
		return size < maxSplitSize
	})
	if err != nil || size >= maxSplitSize {
		return errBadIndex
	}
	link, err := index.extension("link")
	if err != nil {
		return err
	}
	// Entries without a name replace shared ones, in order. The rest are additions.
	count := 0
	for count < len(own) && len(own[count].Name) == 0 {
		count++
	}
	replacements, added := own[:count], own[count:]
	more := true
	addWhile := func(due func(IndexEntry) bool) {
		for ; more && len(added) > 0 && due(added[0]); added = added[1:] {
			more = visit(added[0])
		}
	}
	if len(link) >= index.idSize && slices.Max(link[:index.idSize]) != 0 {
		deleted, rest := cutBitmap(link[index.idSize:])
		replaced, _ := cutBitmap(rest)
		path := gitDir + "/sharedindex." + hex.EncodeToString(link[:index.idSize])
		err = withIndex(path, index.idSize, func(shared *indexReader) error {
			return shared.scan(func(entry IndexEntry) bool {
				if replaced.next() && len(replacements) > 0 {
					entry.ID, entry.Mode = replacements[0].ID, replacements[0].Mode
					replacements = replacements[1:]
				}
				addWhile(func(e IndexEntry) bool { return bytes.Compare(e.Name, entry.Name) <= 0 })
				if !deleted.next() && more {
					more = visit(entry)
				}
				return more
			})
		})
	}
	addWhile(func(IndexEntry) bool { return err == nil })
	return err
}

// extension returns the named extension, or nil. Every entry must have been read.
func (r *indexReader) extension(name string) ([]byte, error) {
	for {
		var header [8]byte
		if _, err := io.ReadFull(r.in, header[:]); errors.Is(err, io.EOF) {
			return nil, nil
		} else if err != nil {
			return nil, errBadIndex
		}
		size := int64(binary.BigEndian.Uint32(header[4:]))
		if string(header[:4]) == name {
			data, err := io.ReadAll(io.LimitReader(r.in, min(size, maxSplitSize)))
			if err != nil || int64(len(data)) != size {
				return nil, errBadIndex
			}
			return data, nil
		}
		if _, err := io.CopyN(io.Discard, r.in, size); err != nil {
			return nil, errBadIndex
		}
	}
}

// bitmap yields the bits of an EWAH-compressed bitmap, then zeros. Each marker
// word stands for a run of equal words, and counts the literal words after it.
type bitmap struct {
	words         []byte
	fill          uint64
	run, literals uint64
	word          uint64
	bits          int
}

func cutBitmap(data []byte) (*bitmap, []byte) {
	if len(data) >= 12 {
		if end := 8 + 8*uint64(binary.BigEndian.Uint32(data[4:])); end+4 <= uint64(len(data)) {
			return &bitmap{words: data[8:end]}, data[end+4:]
		}
	}
	return new(bitmap), nil
}

func (b *bitmap) next() bool {
	for b.bits == 0 {
		if b.run > 0 {
			b.run--
			b.word, b.bits = b.fill, 64
			break
		}
		if len(b.words) == 0 {
			return false
		}
		word := binary.BigEndian.Uint64(b.words)
		b.words = b.words[8:]
		if b.literals > 0 {
			b.literals--
			b.word, b.bits = word, 64
		} else {
			b.fill, b.run, b.literals = -(word & 1), word>>1&0xffffffff, word>>33
		}
	}
	set := b.word&1 != 0
	b.word >>= 1
	b.bits--
	return set
}
