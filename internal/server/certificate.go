package server

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/text"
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
	chain, chainErr := readPEM(c.files.CertFile)
	key, keyErr := readPEM(c.files.KeyFile)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err == nil {
		c.pair = &pair
	}
	return err
}

// readPEM drops a byte-order mark, behind which the first block would be passed over.
func readPEM(path config.Path) ([]byte, error) {
	data, err := os.ReadFile(string(path))
	if err != nil {
		return nil, err
	}
	if data, err = text.Normalize(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		c.log.Warn("the certificate's files have changed and cannot be used, so the old one stays", "error", err)
	}
	return c.pair, nil
}
