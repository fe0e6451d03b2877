package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/truststore"
)

const realKey = "sk-0123456789/abcdef"

var maskedKey = strings.Repeat("*", len(realKey))

// keyRig is a rig with a secret for a.test.
type keyRig struct {
	*rig
	placeholder string
	// inside is what a client trusts, and outside what a.test presents.
	inside, outside *tls.Config
}

func newKeyRig(t *testing.T, adjust ...func(*Options)) *keyRig {
	vault, own, public := secret.NewVault("/project"), must(truststore.NewAuthority()), must(truststore.NewAuthority())
	rule := policy.Secret{Env: "KEY", Hosts: []policy.HostRule{{Name: "a.test"}}}
	key := must(vault.Add(policy.Setting[policy.Secret]{Value: rule}, func() (string, error) { return realKey, nil }))
	r := &keyRig{
		placeholder: key.Placeholder,
		inside:      &tls.Config{ServerName: "a.test", RootCAs: x509.NewCertPool()},
		outside:     &tls.Config{Certificates: []tls.Certificate{*must(public.Leaf("a.test"))}},
	}
	r.inside.RootCAs.AppendCertsFromPEM(truststore.PEM([][]byte{own.Certificate()}))
	r.rig = newRig(t, "allow=a.test allow=b.test allow=11.0.0.1", append(adjust, func(o *Options) {
		o.Vault, o.Authority, o.ExtraRoots = vault, own, truststore.PEM([][]byte{public.Certificate()})
	})...)
	return r
}

// onlyGET is a request rule for a host.
func onlyGET(host string) func(*Options) {
	return func(o *Options) {
		rule := policy.RequestRule{Host: must(policy.ParseHostRule(host)), Requests: policy.Requests{Methods: []string{"GET"}}}
		o.Network.Rules = append(o.Network.Rules, policy.Setting[policy.RequestRule]{Value: rule})
	}
}

// wire returns both ends of a TLS connection through the gateway.
func (r *keyRig) wire() (client, server *tls.Conn) {
	accepted, done := make(chan *tls.Conn), make(chan struct{})
	r.t.Cleanup(func() { close(done) })
	r.server("11.0.0.1:443", func(conn *net.TCPConn) {
		secure := tls.Server(conn, r.outside)
		_ = secure.Handshake()
		accepted <- secure
		<-done
	})
	client = tls.Client(r.connect("a.test", 443), r.inside)
	if err := client.Handshake(); err != nil {
		r.t.Fatal(err)
	}
	return client, <-accepted
}

// web serves a.test in one version of HTTP, to a client that offers both.
func (r *keyRig) web(major int, handle http.HandlerFunc) *http.Client {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r.route("11.0.0.1:443", listener.Addr().String())
	server := &http.Server{Handler: handle, TLSConfig: r.outside.Clone(), Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(major == 2)
	go func() { _ = server.ServeTLS(listener, "", "") }()
	transport := &http.Transport{
		TLSClientConfig: r.inside.Clone(), ForceAttemptHTTP2: true, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return r.connect("a.test", 443), nil },
	}
	r.t.Cleanup(func() {
		transport.CloseIdleConnections()
		_ = server.Close()
	})
	return &http.Client{Transport: transport}
}

func inBothVersions(t *testing.T, test func(t *testing.T, r *keyRig, major int)) {
	t.Run("h1", func(t *testing.T) { test(t, newKeyRig(t), 1) })
	t.Run("h2", func(t *testing.T) { test(t, newKeyRig(t), 2) })
}

func readResponse(from io.Reader) *http.Response {
	return must(http.ReadResponse(bufio.NewReader(from), nil))
}

func rest(from io.Reader) string {
	data, _ := io.ReadAll(from)
	return string(data)
}
