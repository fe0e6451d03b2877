//go:build stress

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/stress"
)

func TestStressFullDataDirectory(t *testing.T) {
	s := newStage(t, "")
	must(t, s.Stop())
	s.Data, s.client = s.Dir+"/small", nil
	disk := stress.NewDisk(t, s.Data)
	s.start()
	s.environment = s.ok("POST", "/v1/environments", `{"name":"stage"}`)["id"].(string)
	d := s.talk(withBuiltins)
	d.play(scripted.Bash("echo once >> count"))
	d.idle("end_turn")
	d.play(scripted.Wait("reply"), scripted.Bash("echo twice >> count"))
	soon(t, "the model is asked", func() bool { return s.model.Waiting("reply") == 1 })

	disk.LeavePages(0)
	// The database's log may still have room in what it has taken.
	var made []string
	fill := fmt.Sprintf(`{"name":"a","model":%q,"system":%q}`, stageModel, strings.Repeat("x", 50000))
	got := s.do(s.Key, "POST", "/v1/agents", fill)
	for ; got.Status == 200 && len(made) < 1000; got = s.do(s.Key, "POST", "/v1/agents", fill) {
		_, id, _ := strings.Cut(got.Body, `"id":"`)
		made = append(made, id[:strings.IndexByte(id, '"')])
	}
	wantStatus(t, got, 500, "disk is full")
	_, err := d.try(userText(strings.Repeat("refused", 100000)))
	wantAPIError(t, err, 500, "disk is full")
	upload := "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\n" + strings.Repeat("x", 1<<20) + "\r\n--b--\r\n"
	wantStatus(t, s.do(s.Key, "POST", "/v1/files", upload, "Content-Type", "multipart/form-data; boundary=b"), 500, "disk is full")
	s.model.Open("reply")
	time.Sleep(3 * time.Second) // the turn tries to go on
	history := d.history()
	stress.WantPeak(t, s.PID(), 200)

	s.Kill()
	if err := s.Start(); err != nil {
		t.Log(err)
		if !strings.Contains(err.Error(), "is full") && !strings.Contains(err.Error(), "no space") {
			t.Error("a start does not name the cause")
		}
	}
	s.Kill()
	disk.Free()
	s.start()
	d.listen()
	d.idle("end_turn")
	for i, e := range d.history()[:len(history)] {
		if e.ID != history[i].ID {
			t.Errorf("%s was lost", history[i].RawJSON())
		}
	}
	for _, id := range made {
		s.ok("GET", "/v1/agents/"+id, "")
	}
	wantStatus(t, s.do(s.Key, "GET", "/v1/files", ""), 200, `"data":[]`)
	if got := d.counted(); got != "once\ntwice\n" {
		t.Errorf("got %q", got)
	}
	must(t, s.Stop())
}

func TestStressReadersOfAStream(t *testing.T) {
	const readers, sends = 200, 30 // the queue takes 32 MiB
	s := newStage(t, "")
	d := s.talk(withLookup)
	d.play(callLookup("a"))
	d.idle("requires_action")
	for range readers {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
		must(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "GET /v1/sessions/%s/events/stream HTTP/1.1\r\nHost: %s\r\nX-Api-Key: %s\r\n\r\n", d.id, conn.RemoteAddr(), s.Key)
		must(t, err)
		status := make([]byte, len("HTTP/1.1 200"))
		if _, err := conn.Read(status); err != nil || string(status) != "HTTP/1.1 200" {
			t.Fatalf("got %q (%v)", status, err)
		}
	}
	// The one reader that goes on misses nothing.
	for range sends {
		d.send(userText(strings.Repeat("x", 1<<20)))
		d.idle("requires_action").wantOrder(t, "message status_idle")
	}
	stress.WantPeak(t, s.PID(), 1000)
}
