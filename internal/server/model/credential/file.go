package credential

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paddock/paddock/internal/hostfile"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/text"
)

// FileName is the file's name in the data directory.
const FileName = "auth.json"

const (
	format = 1
	mend   = "mend it, or delete it and run paddockd auth set again"
)

// Entry is a provider's credential. It is sent only to its BaseURL.
type Entry struct {
	Value   Value  `json:"value"`
	BaseURL string `json:"base_url"`
}

type contents struct {
	Format    int              `json:"format"`
	Providers map[string]Entry `json:"providers"`
}

// Load returns the entries by provider. A file that is not there has none.
func Load(dir string) (map[string]Entry, error) {
	data, err := read(filepath.Join(dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]Entry{}, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s in the data directory: %w", FileName, err)
	}
	file := contents{Providers: map[string]Entry{}}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&file)
	if file.Format > format {
		return nil, fmt.Errorf("%s is in format %d, and this paddockd knows only up to %d; upgrade paddockd", FileName, file.Format, format)
	}
	// The decoder's error may quote a key.
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("%s in the data directory is not JSON, near line %d; %s", FileName, line, mend)
	}
	if err != nil || !json.Valid(data) || file.Format != format || file.Providers == nil {
		return nil, fmt.Errorf("%s in the data directory is damaged, and should hold just \"format\": 1 and \"providers\"; %s", FileName, mend)
	}
	return file.Providers, nil
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // clients see this, and need not know the path
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode()&0o077 != 0 {
		return nil, errors.New("others can read or change it; chmod 600 it")
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return text.Normalize(data)
}

// Change rewrites the file, one writer at a time. A reader sees all of the change or none.
func Change(dir string, change func(map[string]Entry) error) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, FileName)
	lock, err := hostpath.Lock(path+".lock", os.O_CREATE|os.O_RDWR, syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()
	entries, err := Load(dir)
	if err != nil {
		return err
	}
	if err := change(entries); err != nil {
		return err
	}
	data, _ := json.MarshalIndent(contents{format, entries}, "", "  ") // strings always encode
	return replace(path, append(data, '\n'))
}

func replace(path string, data []byte) error {
	_ = os.Remove(path + ".new") // a writer that was killed has left it
	file, err := os.OpenFile(path+".new", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return hostfile.SyncDir(filepath.Dir(path))
}
