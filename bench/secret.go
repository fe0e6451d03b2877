//go:build linux

package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/truststore"
)

const benchKey = "sk-bench-0123456789abcdefghijklmnopqrstuvwxyz"

// measureSecret times one request on a kept-alive connection, with its key put in
// by the gateway, and with the real key through a tunnel.
func measureSecret(l *lab) ([]line, error) {
	dir, err := l.repository("secret")
	if err != nil {
		return nil, err
	}
	authority, err := truststore.NewAuthority()
	if err != nil {
		return nil, err
	}
	leaf, err := authority.Leaf(allowedHost)
	if err != nil {
		return nil, err
	}
	root, key, tunnelled, injected := l.dir+"/root.pem", l.dir+"/key", l.dir+"/tunnelled.toml", l.dir+"/injected.toml"
	trust := fmt.Sprintf("network.ca_files = [%q]\n", root)
	for path, content := range map[string]string{
		root: string(truststore.PEM([][]byte{authority.Certificate()})), key: benchKey,
		tunnelled: trust + fmt.Sprintf("env.set.KEY = %q\n", benchKey),
		injected:  trust + fmt.Sprintf("[[secrets]]\nenv = 'KEY'\nfrom = %q\nhosts = [%q]\n", "file:"+key, allowedHost),
	} {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: http.HandlerFunc(serveKeyed), TLSConfig: &tls.Config{Certificates: []tls.Certificate{*leaf}}}
	defer server.Close()
	go server.ServeTLS(listener, "", "") //nolint:errcheck // the client fails with it

	_, port, _ := strings.Cut(listener.Addr().String(), ":")
	var lines []line
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		under := func(policy string) sampler {
			return l.reported(dir, l.sandboxed("--policy", policy, "--pin", allowedHost+"=127.0.0.1", "--read", l.self,
				"--", l.self, "requests", protocol, "https://"+allowedHost+":"+port)...)
		}
		got, err := l.medians(9, under(injected), under(tunnelled))
		if err != nil {
			return lines, err
		}
		lines = append(lines, line{
			what: "A kept-alive " + protocol + " request with a secret", peer: "tunnelled", ours: got[0], theirs: got[1], unit: "µs",
			bar: "adds at most 1 ms", met: got[0]-got[1] <= 1000,
		})
	}
	return lines, nil
}

func serveKeyed(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil || r.Header.Get("Authorization") != "Bearer "+benchKey {
		w.WriteHeader(http.StatusUnauthorized)
	}
	_, _ = io.WriteString(w, strings.Repeat("a response. ", 100))
}

// timeRequests prints the median microseconds of a request on one connection.
func timeRequests(args []string) error {
	if len(args) != 2 {
		return errors.New("requests needs a protocol and a URL\nrun make bench")
	}
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(args[0] == "HTTP/1.1")
	transport.Protocols.SetHTTP2(args[0] == "HTTP/2.0")
	body, samples := strings.Repeat("a request. ", 100), make([]float64, 500)
	for i := range samples {
		request, err := http.NewRequest(http.MethodPost, args[1], strings.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+os.Getenv("KEY"))
		began := time.Now()
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode != http.StatusOK || response.Proto != args[0] {
			return errors.Join(fmt.Errorf("got %s %s", response.Proto, response.Status), err)
		}
		samples[i] = millisecondsSince(began) * 1000
	}
	fmt.Println(median(samples))
	return nil
}
