package image

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock/paddock/internal/interrupt"
)

const (
	lengthSize = 8
	sectorSize = 512
)

// writeLayers writes what Request.Build reads, as a whole number of sectors.
func (c *contents) writeLayers(ctx context.Context, to *os.File) error {
	var at int64
	for i, sum := range c.sums {
		packed, err := c.layer(i)
		if err != nil {
			return err
		}
		size, got, err := expand(io.NewOffsetWriter(to, at+lengthSize), interrupt.Reader(ctx, packed), mostBytes-at)
		_ = packed.Close()
		if err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
		if got != sum {
			return errMismatch(sum)
		}
		if size == 0 {
			continue
		}
		if _, err := to.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(size)), at); err != nil {
			return err
		}
		at += lengthSize + size
	}
	return to.Truncate((at/sectorSize + 2) * sectorSize)
}

// expand copies at most so many bytes, decompressed, and returns their size and digest.
func expand(to io.Writer, from io.Reader, most int64) (int64, string, error) {
	plain, err := decompress(bufio.NewReaderSize(from, 256<<10))
	if err != nil {
		return 0, "", err
	}
	defer plain.Close()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(to, sum), io.LimitReader(plain, most+1))
	if err == nil && size > most {
		err = errTooLarge()
	}
	return size, digestFrom(sum), err
}

// decompress goes by the first bytes, because archives do not say, and media types are often wrong.
func decompress(from *bufio.Reader) (io.ReadCloser, error) {
	start, _ := from.Peek(6)
	switch {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(from)
	case bytes.HasPrefix(start, []byte("\x28\xb5\x2f\xfd")), len(start) > 3 && start[0]&0xf0 == 0x50 && string(start[1:4]) == "\x2a\x4d\x18":
		const mostWindow = 128 << 20 // zstd's own default
		decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(mostWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")), len(start) == 6 && string(start[:3]) == "BZh" && string(start[4:]) == "1A":
		return nil, errors.New("it is compressed with xz or bzip2\ndecompress it, or use gzip or zstd")
	}
	return io.NopCloser(from), nil
}
