package task

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net"
	"net/http"
)

// Client calls a server's API.
type Client struct {
	http http.Client
	key  string
}

// NewClient returns one for the server that dial connects to.
func NewClient(dial func(ctx context.Context, network, address string) (net.Conn, error), key string) *Client {
	return &Client{http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}, key}
}

// do returns the body of a 200. Any other answer's error has only the server's words.
func (c *Client) do(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://paddockd"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"X-Api-Key": {c.key}, "Content-Type": {"application/json"}, "Last-Event-Id": {"0"}}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal struct{ Error struct{ Message string } }
	if err := json.NewDecoder(response.Body).Decode(&refusal); err != nil {
		return nil, errors.New(response.Status)
	}
	return nil, errors.New(refusal.Error.Message)
}

// post returns the ID of what it has made, if anything.
func (c *Client) post(ctx context.Context, path string, value object) (id string, err error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	body, err := c.do(ctx, http.MethodPost, path, data)
	if err != nil {
		return "", err
	}
	defer body.Close()
	var made struct{ ID string }
	err = json.NewDecoder(body).Decode(&made)
	return made.ID, err
}

// stream yields the data of each event, from the session's first.
func (c *Client) stream(ctx context.Context, path string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		body, err := c.do(ctx, http.MethodGet, path, nil)
		if err != nil {
			yield(nil, err)
			return
		}
		defer body.Close()
		for lines := bufio.NewReader(body); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			if data, is := bytes.CutPrefix(line, []byte("data: ")); is && !yield(bytes.TrimSpace(data), nil) {
				return
			}
		}
	}
}
