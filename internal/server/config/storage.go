package config

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/server/objects"
)

// Storage says where replicas keep files and saved workspaces.
type Storage struct {
	// URL is s3://bucket/prefix, or a directory's absolute path.
	URL             string `toml:"url"`
	Endpoint        string `toml:"endpoint"`
	Region          string `toml:"region"`
	CredentialsFile Path   `toml:"credentials_file"`
	InstanceRole    bool   `toml:"instance_role"`
	// CacheMiB bounds the copies that a replica keeps of what it is not using.
	CacheMiB int64 `toml:"cache_mib"`
	// SessionMiB bounds the files of a session that is saved.
	SessionMiB int64 `toml:"session_mib"`
}

var defaultStorage = Storage{CacheMiB: 4 << 10, SessionMiB: 10 << 10}

// Objects is for objects.Open.
func (s Storage) Objects() objects.Config {
	return objects.Config{URL: s.URL, Endpoint: s.Endpoint, Region: s.Region, CredentialsFile: string(s.CredentialsFile), InstanceRole: s.InstanceRole}
}

func (s Storage) check() error {
	switch {
	case s == defaultStorage:
		return nil
	case s.CacheMiB < 0 || s.CacheMiB > 1<<40:
		return errors.New("storage.cache_mib: must be a number of MiB, such as 4096")
	case s.SessionMiB < 1 || s.SessionMiB > 1<<40:
		return errors.New("storage.session_mib: must be a number of MiB, such as 10240")
	}
	if err := s.Objects().Check(); err != nil {
		return fmt.Errorf("storage.%w", err)
	}
	return nil
}
