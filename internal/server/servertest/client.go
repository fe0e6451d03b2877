package servertest

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
)

// HTTP is a client that uses no proxy.
var HTTP = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Client returns the official SDK's client. It reads nothing from the environment, and does not retry.
func (s *Server) Client(key string) *anthropic.Client {
	return new(anthropic.NewClient(option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(s.URL), option.WithAPIKey(key), option.WithHTTPClient(HTTP), option.WithMaxRetries(0)))
}

// Response is a whole answer.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Open sends a request, and leaves the answer's body to the caller. header is names and values in turn. key may be "".
func (s *Server) Open(ctx context.Context, key, method, path, body string, header ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if key != "" {
		request.Header.Set("X-Api-Key", key)
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	return HTTP.Do(request)
}

// Do is Open, and reads the answer.
func (s *Server) Do(ctx context.Context, key, method, path, body string, header ...string) (Response, error) {
	response, err := s.Open(ctx, key, method, path, body, header...)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(data)}, err
}
