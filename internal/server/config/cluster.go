package config

import (
	"errors"
	"time"
)

// Cluster says how the replicas of one PostgreSQL database share its sessions.
type Cluster struct {
	// Lease is how long a replica may be silent before the others take its sessions.
	Lease Duration `toml:"lease"`
}

var defaultCluster = Cluster{Lease: Duration(15 * time.Second)}

func (c Cluster) check() error {
	if c.Lease < Duration(2*time.Second) || c.Lease > Duration(10*time.Minute) {
		return errors.New("cluster.lease: must be from 2s to 10m")
	}
	return nil
}
