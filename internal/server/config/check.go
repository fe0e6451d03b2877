package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/store"
)

func (c *Config) check() error {
	switch {
	case (c.TLS.CertFile == "") != (c.TLS.KeyFile == ""):
		return errors.New("tls: set both cert_file and key_file")
	case c.TLS.CertFile != "" && c.TLS.EndedByProxy:
		return errors.New("tls: set either cert_file or ended_by_proxy")
	case !slices.Contains([]string{"debug", "info", "warn", "error"}, c.Log.Level):
		return errors.New("log.level: must be debug, info, warn or error")
	case !slices.Contains([]string{policy.BackendNative, policy.BackendContainer, policy.BackendVM, policy.BackendKubernetes}, c.Sandbox.Backend):
		return errors.New("sandbox.backend: must be native, container, vm or kubernetes")
	case c.Limits.Requests < 1:
		return errors.New("limits.requests: must be at least 1")
	case c.Limits.Stall < Duration(time.Second):
		return errors.New(`limits.stall: must be at least "1s"`)
	}
	if err := c.Kubernetes.check(c.Sandbox.Backend); err != nil {
		return err
	}
	if err := c.Cluster.check(); err != nil {
		return err
	}
	if err := c.Database.check(); err != nil {
		return err
	}
	if err := c.Storage.check(); err != nil {
		return err
	}
	if err := c.Console.check(); err != nil {
		return err
	}
	if err := c.Runtimes.check(); err != nil {
		return err
	}
	if err := c.Sessions.check(); err != nil {
		return err
	}
	if err := c.Review.Check(); err != nil {
		return err
	}
	if err := c.Defaults.check(); err != nil {
		return fmt.Errorf("defaults.%w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Workspaces)) {
		if err := store.CheckWorkspace(name); err != nil {
			return fmt.Errorf("workspaces: %w", err)
		}
		if err := c.Workspaces[name].check(); err != nil {
			return fmt.Errorf("workspaces.%s.%w", name, err)
		}
	}
	return nil
}

// checkWritten refuses what decoding lets through: a name in another case, a number for a duration, which
// would be nanoseconds, and a concurrency of 0, which would pass for one that is left out.
func checkWritten(value any, t reflect.Type, key []string) error {
	table, _ := value.(map[string]any)
	switch _, text := value.(string); {
	case t == nil:
		return fmt.Errorf("unknown key %s\ndid you mean %s?", strings.Join(key, "."), nearest(key))
	case t == reflect.TypeFor[Duration]() && !text:
		return fmt.Errorf("%s: %w", strings.Join(key, "."), errDuration)
	case value == int64(0) && key[len(key)-1] == "concurrency":
		return fmt.Errorf("%s: must be at least 1; leave it out for the default", strings.Join(key, "."))
	case t.Kind() != reflect.Map && t.Kind() != reflect.Struct:
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		inner := fieldsOf(t)[name]
		if t.Kind() == reflect.Map {
			inner = t.Elem()
		}
		if err := checkWritten(table[name], inner, append(key, name)); err != nil {
			return err
		}
	}
	return nil
}

func (w Workspace) check() error {
	if w.StorageMiB < 0 || w.StorageMiB > 1<<40 {
		return errors.New("storage_mib: must be a number of MiB, such as 10240")
	}
	if u, err := url.Parse(w.SearXNGURL); w.SearXNGURL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.ContainsAny(w.SearXNGURL, "?#")) {
		return errors.New(`searxng_url: must be an http or https URL with no query, such as "http://127.0.0.1:8888"`)
	}
	if w.Concurrency < 0 {
		return errors.New("concurrency: must be at least 1")
	}
	if most := w.SpendingCapUSD; most != nil && (math.IsNaN(*most) || *most < 0 || *most > 1e9) {
		return errors.New("spending_cap_usd: must be from 0 to 1000000000; leave it out for no cap")
	}
	return nil
}
