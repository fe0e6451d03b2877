// Package objects keeps what replicas share and a database should not hold, in S3 or in a directory.
package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"
)

// Store holds objects under keys such as "files/default/blob_1". An object has one writer, and never changes.
// Its methods may be called concurrently.
type Store interface {
	// Put returns once the object is lasting. Nobody sees a part of it.
	Put(ctx context.Context, key string, content io.ReaderAt, size int64) error
	// Get fails with fs.ErrNotExist if there is no such object.
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	Has(ctx context.Context, key string) (bool, error)
	// Delete also removes what a Put that was cut off has left. A missing object is no error.
	Delete(ctx context.Context, key string) error
	Close() error
}

// Config says where a Store is.
type Config struct {
	// URL is s3://bucket/prefix, or a directory's absolute path.
	URL string
	// The rest is for S3. Without a CredentialsFile or InstanceRole, the keys come from the environment.
	Endpoint, Region string
	CredentialsFile  string
	// InstanceRole lets it ask the cloud's metadata or token service for keys.
	InstanceRole bool
}

// Directory returns "" for S3.
func (c Config) Directory() string {
	if filepath.IsAbs(c.URL) {
		return filepath.Clean(c.URL)
	}
	return ""
}

// Check gives an error that begins with a key of the configuration. It repeats no value, since a wrong one may hold a secret.
func (c Config) Check() error {
	if c.Directory() != "" {
		if c != (Config{URL: c.URL}) {
			return errors.New("url: is a directory, so leave out endpoint, region, credentials_file and instance_role")
		}
		return nil
	}
	if u, ok := plainURL(c.URL); !ok || u.Scheme != "s3" || u.Port() != "" || strings.Contains(u.Path+"/", "/../") {
		return errors.New(`url: must be such as "s3://bucket/prefix", or the absolute path of a directory`)
	}
	if u, ok := plainURL(c.Endpoint); c.Endpoint != "" && (!ok || u.Scheme != "https" && u.Scheme != "http" || strings.Trim(u.Path, "/") != "") {
		return errors.New(`endpoint: must be such as "https://s3.example.com:9000", with no path and no password`)
	}
	if c.InstanceRole && c.CredentialsFile != "" {
		return errors.New("instance_role: set either this or credentials_file")
	}
	return nil
}

func plainURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Host != "" && u.User == nil && !strings.ContainsAny(text, "?#")
}

// Open connects to nothing yet.
func Open(c Config) (Store, error) {
	if err := c.Check(); err != nil {
		return nil, fmt.Errorf("storage.%w", err)
	} else if c.Directory() != "" {
		return openDirectory(c.Directory())
	}
	return openS3(c)
}
