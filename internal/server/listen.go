package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"syscall"

	"golang.org/x/net/netutil"
)

func (s *Server) listen() error {
	settings := s.config.TLS
	address, err := net.ResolveTCPAddr("tcp", s.config.Listen)
	if err != nil {
		return fmt.Errorf("cannot listen on %q: %w\ngive an address and a port, such as --listen 127.0.0.1:7420", s.config.Listen, err)
	}
	if !address.IP.IsLoopback() && settings.CertFile == "" && !settings.EndedByProxy {
		return fmt.Errorf("%q is not a loopback address, so keys would cross the network in the clear\n"+
			"in --config, set tls.cert_file and tls.key_file, or tls.ended_by_proxy = true if a proxy in front ends TLS", s.config.Listen)
	}
	var secure *tls.Config
	if settings.CertFile != "" {
		pair := &certificate{files: settings, log: s.log}
		if err := pair.load(); err != nil {
			return fmt.Errorf("cannot use the certificate: %w\ncheck tls.cert_file and tls.key_file", err)
		}
		secure = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.get, NextProtos: []string{"h2", "http/1.1"}}
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("%w\nchoose another address with --listen", err)
	}
	s.onClose(func() error {
		_ = listener.Close() // Serve may have closed it
		return nil
	})
	// Sandboxes and files need descriptors too, and a connection needs no key.
	files := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // the usual value stands in
	s.listener, s.URL = netutil.LimitListener(listener, int(min(files.Cur, 1<<20)/2)), "http://"+listener.Addr().String()
	if secure != nil {
		s.listener, s.URL = tls.NewListener(s.listener, secure), "https://"+listener.Addr().String()
	}
	return nil
}
