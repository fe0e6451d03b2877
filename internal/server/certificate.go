package server

import (
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/config"
)

// certificate reads its files again when they change, so that a renewal needs no restart.
type certificate struct {
	files config.TLS
	log   *slog.Logger

	mu       sync.Mutex
	pair     *tls.Certificate
	modified [2]time.Time
}

func (c *certificate) load() error {
	var modified [2]time.Time
	for i, path := range []config.Path{c.files.CertFile, c.files.KeyFile} {
		if info, err := os.Stat(string(path)); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if c.pair != nil && modified == c.modified {
		return nil
	}
	c.modified = modified
	pair, err := tls.LoadX509KeyPair(string(c.files.CertFile), string(c.files.KeyFile))
	if err == nil {
		c.pair = &pair
	}
	return err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		c.log.Warn("the certificate's files have changed and cannot be used, so the old one stays", "error", err)
	}
	return c.pair, nil
}
