package look

import (
	"archive/zip"
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/flate"

	"github.com/paddock/paddock/internal/workspace/livetree"
)

// A baseline is a zip archive, which is a stored format. It has an entry for each file and link, whose comment is
// "MODE SIZE STAMP SHA256 KEPT". KEPT is "text" if the entry has the content, and otherwise says why not.
const (
	// baselineFormat is the archive's own comment.
	baselineFormat = "paddock baseline 1"
	keptText       = "text"
	// mostKept bounds the archive's content, as it is on disk.
	mostKept = 64 << 20
	// A larger file, or one past the total, is known only by its stamp.
	mostHashed, mostHashedInAll = 64 << 20, 2 << 30
	unknown                     = "-"
)

var errLaterBaseline = errors.New("how it first was has been kept by a later release; have the operator upgrade paddockd")

// original is a file or a link as it first was.
type original struct {
	mode                livetree.Mode
	size                int64
	stamp, digest, kept string
	file                *zip.File
}

// baseline has paths from the top of its place. The zero one is an empty directory.
type baseline struct {
	files   map[string]*original
	dirs    map[string]bool
	archive *zip.ReadCloser
}

// loadBaseline takes only one path from it, unless that is "".
func loadBaseline(file, only string) (b baseline, err error) {
	if file == "" {
		return b, nil
	}
	// It is never unpacked, so no name is insecure.
	if b.archive, err = zip.OpenReader(file); err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return b, err
	}
	// One with no comment is in this format too.
	if format := b.archive.Comment; format != baselineFormat && format != "" {
		b.close()
		return baseline{}, errLaterBaseline
	}
	b.files, b.dirs = map[string]*original{}, map[string]bool{}
	for _, entry := range b.archive.File {
		if only != "" && entry.Name != only {
			continue
		}
		was := &original{file: entry}
		if _, err := fmt.Sscan(entry.Comment, &was.mode, &was.size, &was.stamp, &was.digest, &was.kept); err != nil {
			b.close()
			return baseline{}, err
		}
		b.files[entry.Name] = was
		for dir := path.Dir(entry.Name); !b.dirs[dir]; dir = path.Dir(dir) {
			b.dirs[dir] = true
		}
	}
	return b, nil
}

func (b baseline) close() {
	if b.archive != nil {
		_ = b.archive.Close() // it was only read
	}
}

// content returns the text, or why there is none. A nil original is empty.
func (was *original) content() (data []byte, noDiff string) {
	if was == nil {
		return nil, ""
	} else if was.kept != keptText {
		return nil, was.kept
	}
	in, err := was.file.Open()
	if err != nil {
		return nil, unreadable
	}
	defer in.Close()
	if data, err = io.ReadAll(io.LimitReader(in, mostDiffed)); err != nil {
		return nil, unreadable
	}
	return data, ""
}

// stampOf changes whenever a file does: a process can set the time of modification, but not this one.
func stampOf(info livetree.Info) string {
	return fmt.Sprintf("%d/%d", info.Stat.Ino, info.Stat.Ctim.Nano())
}

// digest returns unknown for what cannot be read.
func (o *opened) digest(at string, info livetree.Info) string {
	hash := sha256.New()
	if err := o.copy(hash, at, info, info.Stat.Size+1); err != nil {
		return unknown
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// copy writes up to most bytes of a file, or a link's target.
func (o *opened) copy(out io.Writer, at string, info livetree.Info, most int64) error {
	if info.Mode == livetree.Symlink {
		target, err := o.tree.Target(o.name(at))
		if err == nil {
			_, err = io.WriteString(out, target)
		}
		return err
	}
	file, err := o.tree.OpenFile(o.name(at))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, io.LimitReader(file, most))
	return err
}

// Record keeps in a file the state of a directory that nothing is changing, for a Place's Baseline.
func Record(ctx context.Context, dir, file string) error {
	o, err := Place{At: "/top", Source: dir}.open()
	if err != nil {
		return err
	}
	defer o.close()
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	draft, err := os.OpenFile(file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name()) //nolint:errcheck // it has gone if all went well
	r := &recorder{opened: o, disk: bufio.NewWriterSize(draft, 256<<10)}
	if err := errors.Join(r.record(ctx), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}

type recorder struct {
	*opened
	disk            *bufio.Writer
	archive         *zip.Writer
	written, hashed int64
	// latest is the last time at which any file has changed.
	latest int64
}

func (r *recorder) Write(data []byte) (int, error) {
	r.written += int64(len(data))
	return r.disk.Write(data)
}

func (r *recorder) record(ctx context.Context) error {
	r.archive = zip.NewWriter(r)
	fast, _ := flate.NewWriter(nil, flate.BestSpeed) // only a bad level fails
	r.archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		fast.Reset(out)
		return fast, nil
	})
	left := mostWalked
	for dirs := []string{r.At}; len(dirs) > 0; dirs = dirs[1:] {
		entries, more, err := r.tree.Entries(r.name(dirs[0]), left)
		if left -= len(entries); err != nil {
			return err
		} else if more {
			return fmt.Errorf("it has more than %d entries", mostWalked)
		}
		for _, info := range entries {
			switch at := path.Join(dirs[0], info.Name); {
			case ctx.Err() != nil:
				return ctx.Err()
			case info.Name == gitDir, tooDeep(r.rest(at)):
			case info.Mode == livetree.Directory:
				dirs = append(dirs, at)
			case info.Mode != livetree.Other:
				if err := r.add(at, info); err != nil {
					return err
				}
			}
		}
	}
	// A change within the same tick of the file system's clock would keep a file's stamp.
	time.Sleep(min(time.Until(time.Unix(0, r.latest))+tick, tick))
	return errors.Join(r.archive.SetComment(baselineFormat), r.archive.Close(), r.disk.Flush())
}

const tick = 20 * time.Millisecond

func (r *recorder) add(at string, info livetree.Info) error {
	r.latest = max(r.latest, info.Stat.Ctim.Nano())
	data, kept := r.content(at, info)
	digest := unknown
	if kept == "" {
		sum := sha256.Sum256(data)
		digest = hex.EncodeToString(sum[:])
	} else if info.Stat.Size <= mostHashed && r.hashed < mostHashedInAll {
		digest, r.hashed = r.digest(at, info), r.hashed+info.Stat.Size
	}
	if kept == "" && r.written > mostKept {
		data, kept = nil, tooLarge
	} else if kept == "" {
		kept = keptText
	}
	comment := strings.Join([]string{string(info.Mode), fmt.Sprint(info.Stat.Size), stampOf(info), digest, kept}, " ")
	out, err := r.archive.CreateHeader(&zip.FileHeader{Name: r.rest(at), Method: zip.Deflate, Comment: comment})
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}
