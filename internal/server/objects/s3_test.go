package objects

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAServerThatFallsSilentIsGivenUp(t *testing.T) {
	over := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Length", "2")
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			_, _ = w.Write([]byte("x"))
			_ = http.NewResponseController(w).Flush()
		}
		<-over
	}))
	defer server.Close()
	defer close(over)
	t.Setenv("AWS_ACCESS_KEY_ID", "id")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	s, err := Open(Config{URL: "s3://bucket", Endpoint: server.URL, Region: "us-east-1"})
	if err != nil {
		t.Fatal(err)
	}
	s.(*s3).patience = 200 * time.Millisecond
	content, err := s.Get(t.Context(), "key")
	if err == nil {
		defer content.Close()
		_, err = io.ReadAll(content)
	}
	for _, err := range []error{err, s.Put(t.Context(), "key", strings.NewReader("x"), 1), s.Delete(t.Context(), "key")} {
		if !errors.Is(err, errSilent) {
			t.Errorf("got %v", err)
		}
	}
}
