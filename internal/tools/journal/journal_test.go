package journal

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStaysBoundedAndInOrder(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir)
	must(t, err)
	defer j.Close()
	open, err := j.Begin("bash", "still running")
	must(t, err)
	must(t, j.Write(Record{ID: open.ID, Job: "job-1", State: spec.Success}))
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 400 {
				record, err := j.Begin("exec", strings.Repeat("x", 2000))
				if record.State = spec.Success; err != nil || j.Write(record) != nil {
					t.Errorf("a write failed (%v)", err)
				}
			}
		})
	}
	writers.Wait()
	calls, jobs, err := Read(dir, true)
	must(t, err)
	if len(calls) > 1200 || calls[0].ID != 1 || calls[0].State != Running || len(jobs) != 1 || calls[len(calls)-1].ID != 1601 {
		t.Fatalf("kept %d calls from %+v on, and %+v", len(calls), calls[0], jobs)
	}
	for i, call := range calls[1:] {
		if call.ID <= calls[i].ID || call.State != spec.Success {
			t.Fatalf("call %d is %s, after %d", call.ID, call.State, calls[i].ID)
		}
	}
}

func TestTornLinesAndLaterFormats(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	must(t, os.WriteFile(path, []byte(`{"version":1,"id":7,"state":"running"}`+"\n"+`{"version":1,"id":7,"sta`), 0o600))
	j, err := Open(dir)
	must(t, err)
	_, err = j.Begin("exec", "")
	must(t, err)
	j.Close()
	if calls, _, err := Read(dir, true); err != nil || len(calls) != 2 || calls[0].State != spec.Interrupted || calls[1].ID != 8 {
		t.Errorf("got %+v (%v)", calls, err)
	}
	must(t, os.WriteFile(path, []byte(`{"version":2}`+"\n"), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a later format gave %v", err)
	}
}
