//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	downloadSize = 1 << 30
	chunkSize    = 256 << 10
)

// measureDownload fetches from one loopback server, through the gateway and directly.
func measureDownload(l *lab) ([]line, error) {
	dir, err := l.repository("download")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: http.HandlerFunc(serveDownload)}
	defer server.Close()
	go server.Serve(listener) //nolint:errcheck // the client fails with it

	direct := listener.Addr().String()
	_, port, _ := strings.Cut(direct, ":")
	got, err := l.medians(9,
		l.reported(dir, l.sandboxed("--pin", allowedHost+"=127.0.0.1", "--read", l.self, "--", l.self, "fetch", allowedHost+":"+port)...),
		l.reported(dir, l.self, "fetch", direct))
	if err != nil {
		return nil, err
	}
	row := line{what: "A 1 GiB download through the gateway", peer: "direct", ours: got[0], theirs: got[1], unit: "MB/s", bar: "at least 0.5×"}
	row.met = row.ratio() >= 0.5
	return []line{row}, nil
}

func serveDownload(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(downloadSize))
	chunk := make([]byte, chunkSize)
	for range downloadSize / chunkSize {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

// fetch downloads from an address, and prints its speed in MB/s.
func fetch(args []string) error {
	if len(args) != 1 {
		return errors.New("fetch needs one address\nrun make bench")
	}
	began := time.Now()
	response, err := http.Get("http://" + args[0])
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Hiding ReadFrom makes the copy use this buffer, and not Discard's small one.
	size, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, chunkSize))
	if size != downloadSize {
		return errors.Join(fmt.Errorf("got %s and %d bytes", response.Status, size), err)
	}
	fmt.Println(downloadSize / 1e6 / time.Since(began).Seconds())
	return nil
}
