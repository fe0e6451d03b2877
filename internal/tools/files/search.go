package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	batchFiles = 32
	// batchesAhead bounds the memory and the descriptors that wait to be reported.
	batchesAhead = 24
	mostWorkers  = 8
)

// batch is some files of one directory. Workers only count their matches, so that
// what waits its turn is small however many there are.
type batch struct {
	dir    int
	path   string
	names  []string
	counts []int
	failed int
	done   chan struct{}
}

// searchTree walks and searches in parallel, and reports matching files in the walk's order.
func (g *search) searchTree(root string) error {
	work, ordered := make(chan *batch, batchesAhead), make(chan *batch, batchesAhead)
	var full atomic.Bool
	var running sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), mostWorkers) {
		running.Go(func() {
			s := scanner{matcher: g.matcher, enough: g.enough()}
			for b := range work {
				if !full.Load() {
					s.scanBatch(b)
				}
				close(b.done)
			}
		})
	}
	w := &walker{call: g.call}
	w.visit = func(d *directory) bool {
		for names := range slices.Chunk(g.chosen(d), batchFiles) {
			dir, err := unix.Dup(d.fd)
			if err != nil {
				w.unreadable += len(names)
				continue
			}
			b := &batch{dir: dir, path: d.path, names: names, counts: make([]int, len(names)), done: make(chan struct{})}
			ordered <- b
			work <- b
		}
		return !full.Load()
	}
	var err error
	running.Go(func() {
		err = w.walk(root)
		close(work)
		close(ordered)
	})
	for b := range ordered {
		<-b.done
		if !g.page.more {
			g.reportBatch(b)
			full.Store(g.page.more)
		}
		closeFD(b.dir)
	}
	running.Wait()
	g.unreadable += w.unreadable
	return err
}

func (g *search) reportBatch(b *batch) {
	g.unreadable += b.failed
	for i, name := range b.names {
		if b.counts[i] > 0 && !g.page.more && g.report(b.dir, name, b.path+name, b.counts[i]) != nil {
			g.unreadable++
		}
	}
}

// rawFile reads at a position, which a pipe or a terminal refuses. Unlike an os.File,
// it costs no system calls of its own.
type rawFile int

func openRaw(dir int, name string) (rawFile, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	return rawFile(fd), err
}

func (f rawFile) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		got, err := unix.Pread(int(f), p[n:], offset+int64(n))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return n, err
		case got == 0:
			return n, io.EOF
		default:
			n += got
		}
	}
	return n, nil
}

func (f rawFile) whole() io.Reader { return io.NewSectionReader(f, 0, math.MaxInt64) }

// scanner counts matching lines, up to enough of them, a buffer at a time.
type scanner struct {
	*matcher
	enough          int
	buffer, scratch []byte
	lines           *lineReader
}

func (s *scanner) scanBatch(b *batch) {
	for i, name := range b.names {
		var err error
		if b.counts[i], err = s.scan(b.dir, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			b.failed++
		}
	}
}

func (s *scanner) scan(dir int, name string) (found int, err error) {
	file, err := openRaw(dir, name)
	if err != nil {
		return 0, err
	}
	defer closeFD(int(file))
	if s.buffer == nil {
		s.buffer = make([]byte, bufferSize)
	}
	for position := int64(0); found < s.enough; {
		n, err := file.ReadAt(s.buffer, position)
		last, text := errors.Is(err, io.EOF), s.buffer[:n]
		if err != nil && !last || position == 0 && isBinary(text) {
			return 0, ignoreEOF(err)
		}
		if !last {
			if text = text[:bytes.LastIndexByte(text, '\n')+1]; len(text) == 0 {
				return s.scanLines(file)
			}
		}
		size := int64(len(text))
		if position == 0 {
			text = bytes.TrimPrefix(text, []byte(bom))
		}
		if found += s.count(text, s.enough-found, &s.scratch); last {
			break
		}
		position += size
	}
	return found, nil
}

// scanLines starts again, on a file with a line that overflows the buffer.
func (s *scanner) scanLines(file rawFile) (found int, err error) {
	if s.lines == nil {
		s.lines = newLineReader()
	}
	_, err = s.lines.begin(file.whole())
	for err == nil && found < s.enough {
		var l line
		if l, err = s.lines.next(); err == nil && s.find(file, l, &s.scratch) >= 0 {
			found++
		}
	}
	return found, ignoreEOF(err)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
