package tree

import (
	"bufio"
	"io"
	"math"
	"slices"
	"strings"
)

// Encode writes the manifest for DecodeManifest.
func (m *Manifest) Encode(out io.Writer) error {
	e := newEncoder(out, manifestMagic)
	if m != nil {
		e.entries(m.top.entries)
	}
	return e.finish()
}

func (e *encoder) entries(entries []*entry) {
	for _, one := range entries {
		e.kind(one.kind)
		e.text(one.name)
		switch one.kind {
		case directory:
			e.attributes(one.attributes)
			e.entries(one.entries)
			e.kind(stepLeave)
		case regular:
			e.attributes(one.attributes)
			e.number(one.size)
			e.number(one.data)
			e.number(int64(one.stamp.inode))
			e.number(one.stamp.changed)
			e.bytes(one.sum[:])
		default:
			e.text(one.target)
		}
	}
}

// DecodeManifest reads one manifest within the bounds of options, and nothing after it.
func DecodeManifest(in *bufio.Reader, options Options) (*Manifest, error) {
	d, count := newDecoder(in, manifestMagic), &meter{options: options}
	entries := d.entries(count, 0)
	if d.err != nil {
		return nil, d.err
	}
	return &Manifest{top: entry{kind: directory, entries: entries}, Entries: count.entries, Bytes: count.bytes}, nil
}

func (d *decoder) entries(count *meter, depth int) (entries []*entry) {
	for k := d.kind(); d.err == nil && k != stepLeave; k = d.kind() {
		one := &entry{kind: k, name: d.name()}
		if depth >= mostDepth || len(entries) > 0 && entries[len(entries)-1].name >= one.name {
			d.refuse("%q is out of place", one.name)
		}
		switch k {
		case directory:
			one.attributes = d.attributes()
			one.entries = d.entries(count, depth+1)
		case regular:
			one.attributes, one.size = d.attributes(), d.upTo(math.MaxInt64)
			one.data, one.stamp = d.upTo(one.size), stamp{uint64(d.number()), d.number()}
			d.bytes(one.sum[:])
			d.fail(count.addBytes(one.data))
		case symlink, hardLink:
			one.target = d.text(mostPath)
		default:
			d.refuse("%q is no kind of entry", k)
		}
		d.fail(count.addEntry(len(one.name) + len(one.target)))
		entries = append(entries, one)
	}
	return entries
}

// find returns nil unless e is a directory that has the name.
func (e *entry) find(name string) *entry {
	if e == nil {
		return nil
	}
	if i, found := slices.BinarySearchFunc(e.entries, name, func(e *entry, name string) int { return strings.Compare(e.name, name) }); found {
		return e.entries[i]
	}
	return nil
}

func (e *entry) is(k kind) bool { return e != nil && e.kind == k }
