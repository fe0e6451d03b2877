// Package journal records a sandbox's tool calls and jobs, so that after a crash it
// is known which of them began and never ended.
package journal

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/tools/spec"
)

// FileName is the journal's, in its directory.
const FileName = "calls.jsonl"

const (
	version = 1
	// At maxSize the file is cut to its last keptSize bytes, what is still open, and
	// the last keptJobs jobs.
	maxSize  = 4 << 20
	keptSize = 1 << 20
	keptJobs = 100
)

// Running is the state of a call or a job that has not ended.
const Running spec.State = "running"

// Record is one line: a call or a job as it stands. A later line replaces it.
type Record struct {
	Version int `json:"version"`
	// ID is the call's. A job has that of the call which started it, and a name.
	ID   int64  `json:"id"`
	Job  string `json:"job,omitempty"`
	Tool string `json:"tool"`
	// Summary is the start of a call's arguments, or of a job's command.
	Summary  string     `json:"summary"`
	State    spec.State `json:"state"`
	Started  time.Time  `json:"started"`
	Ended    time.Time  `json:"ended,omitzero"`
	ExitCode *int       `json:"exit_code,omitempty"`
	Signal   string     `json:"signal,omitempty"`
	Limits   []string   `json:"limits,omitempty"`
	// Bytes counts the output.
	Bytes int64 `json:"bytes,omitempty"`
}

// Journal appends records. Its owner holds the sandbox's lock.
type Journal struct {
	path string

	mu     sync.Mutex
	file   *os.File
	size   int64
	lastID int64
}

// Open continues the journal in dir. What an earlier start left open is interrupted.
func Open(dir string) (*Journal, error) {
	j := &Journal{path: filepath.Join(dir, FileName)}
	lines, err := readLines(j.path)
	if err != nil {
		return nil, err
	}
	for _, record := range fold(lines) {
		j.lastID = max(j.lastID, record.ID)
		if record.State == Running {
			record.State = spec.Interrupted
			lines = append(lines, encode(record))
		}
	}
	return j, j.replace(lines)
}

// Begin gives a call the next ID, and records it.
func (j *Journal) Begin(tool, summary string) (Record, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	record := Record{Version: version, ID: j.lastID + 1, Tool: tool, Summary: summary, State: Running, Started: time.Now().UTC()}
	if err := j.append(record); err != nil {
		return Record{}, err
	}
	j.lastID++
	return record, nil
}

// Write records a change. It survives this process, but is not synced to the disk.
func (j *Journal) Write(record Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.append(record)
}

func (j *Journal) append(record Record) error {
	if j.file == nil {
		return os.ErrClosed
	}
	if j.size > maxSize {
		lines, err := readLines(j.path)
		if err == nil {
			err = j.replace(trim(lines))
		}
		if err != nil {
			return err
		}
	}
	data := encode(record).data
	if _, err := j.file.WriteAt(data, j.size); err != nil {
		_ = j.file.Truncate(j.size) // what stays has no newline, and is written over
		return err
	}
	j.size += int64(len(data))
	return nil
}

// replace swaps the file whole, so that a reader or a crash finds the old or the new.
func (j *Journal) replace(lines []line) error {
	var data []byte
	for _, l := range lines {
		data = append(data, l.data...)
	}
	file, err := os.OpenFile(j.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && len(data) > 0 {
		err = file.Sync()
	}
	if err == nil {
		err = os.Rename(file.Name(), j.path)
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	_ = j.file.Close() // it is nil at first
	j.file, j.size = file, int64(len(data))
	return nil
}

// Close makes every later write fail.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	_ = j.file.Close() // each write has been checked
	j.file = nil
}

func encode(record Record) line {
	record.Version = version
	data, _ := json.Marshal(record) // it holds nothing that could fail
	return line{record, append(data, '\n')}
}
