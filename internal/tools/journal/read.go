package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/tools/spec"
)

type line struct {
	Record
	data []byte
}

type key struct {
	id  int64
	job string
}

func (r Record) key() key { return key{r.ID, r.Job} }

// Read returns the calls and the jobs in dir, oldest first. Unless the sandbox
// runs, whatever is open was interrupted.
func Read(dir string, running bool) (calls, jobs []Record, err error) {
	lines, err := readLines(filepath.Join(dir, FileName))
	calls, jobs = []Record{}, []Record{}
	for _, record := range fold(lines) {
		if record.State == Running && !running {
			record.State = spec.Interrupted
		}
		if record.Job == "" {
			calls = append(calls, record)
		} else {
			jobs = append(jobs, record)
		}
	}
	return calls, jobs, err
}

// readLines leaves out a line that a crash has torn.
func readLines(path string) (lines []line, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the record of tool calls: %w\ncheck that file's owner and mode", err)
	}
	for data := range bytes.Lines(data) {
		var record Record
		if !bytes.HasSuffix(data, []byte("\n")) || json.Unmarshal(data, &record) != nil && record.Version <= version {
			continue
		}
		if record.Version != version {
			return nil, fmt.Errorf("%s is in format %d, which this Paddock does not know\nupgrade to use it", path, record.Version)
		}
		lines = append(lines, line{record, data})
	}
	return lines, nil
}

// fold returns the last word on each call and job, in the order of their starts.
func fold(lines []line) (records []Record) {
	index := map[key]int{}
	for _, l := range lines {
		if i, ok := index[l.key()]; ok {
			records[i] = l.Record
		} else {
			index[l.key()] = len(records)
			records = append(records, l.Record)
		}
	}
	return records
}

func trim(lines []line) []line {
	keep, jobs, size := map[key]bool{}, 0, 0
	for _, record := range slices.Backward(fold(lines)) {
		if record.Job != "" {
			jobs++
		}
		keep[record.key()] = record.State == Running || record.Job != "" && jobs <= keptJobs
	}
	for _, l := range slices.Backward(lines) {
		if size += len(l.data); size <= keptSize {
			keep[l.key()] = true
		}
	}
	return slices.DeleteFunc(lines, func(l line) bool { return !keep[l.key()] })
}
