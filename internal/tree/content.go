package tree

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	// block is the unit of a hole. Every block of zeros counts as one, so that a sum does not depend on the file system.
	block = 4096
	// mostPiece is a multiple of block.
	mostPiece = 256 << 10
)

var zeros [block]byte

func (w *walker) scratch() []byte {
	if w.buffer == nil {
		w.buffer = make([]byte, mostPiece)
	}
	return w.buffer
}

// read sums a file's data, and writes its pieces to out unless that is nil. What has been cut off meanwhile is a hole.
func (w *walker) read(file *opened, one *entry, out *encoder) error {
	sum, sparse := sha256.New(), file.stat.Blocks*512 < one.size
	one.data = 0
	for at, sent := int64(0), int64(0); at < one.size; {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if sparse {
			if next, err := file.Seek(at, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) || err == nil && next >= one.size {
				break
			} else if err == nil {
				at = next - next%block
			}
		}
		part := w.scratch()[:min(mostPiece, one.size-at)]
		n, err := file.ReadAt(part, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		clear(part[n:])
		for start, end := nextData(part, 0); start < end; start, end = nextData(part, end) {
			if err := w.addBytes(int64(end - start)); err != nil {
				return err
			}
			one.data += int64(end - start)
			for i := start; i < end; i += block {
				sum.Write(binary.BigEndian.AppendUint64(nil, uint64(at)+uint64(i)))
				sum.Write(part[i:min(i+block, end)])
			}
			if out != nil {
				out.number(int64(end - start))
				out.number(at + int64(start) - sent)
				if out.bytes(part[start:end]); out.err != nil {
					return out.err
				}
				sent = at + int64(end)
			}
		}
		if at += int64(len(part)); n < len(part) {
			break
		}
	}
	sum.Sum(one.sum[:0])
	return nil
}

// nextData returns the next run of blocks that are not all zeros, which is empty if there is none.
func nextData(part []byte, from int) (start, end int) {
	skip := func(at int, holes bool) int {
		for at < len(part) {
			next := min(at+block, len(part))
			if bytes.Equal(part[at:next], zeros[:next-at]) != holes {
				break
			}
			at = next
		}
		return at
	}
	start = skip(from, true)
	return start, skip(start, false)
}
