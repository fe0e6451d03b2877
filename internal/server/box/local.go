package box

import (
	"crypto/x509"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/sandbox"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/tools"
)

// Local is a sandbox that a user has started for themselves, under their own policy and in their own directory.
// Its owner closes it, and it is never started anew.
type Local struct {
	Sandbox *sandbox.Sandbox
	Tools   *tools.Set
}

// newLocal is for a session that has no resources, skills or vaults, and whose environment has no say.
func newLocal(config Config) (*Manager, error) {
	c := &ceiling{policy: config.Local.Sandbox.Policy(), extraRoots: config.Local.Sandbox.View().ExtraRoots}
	if len(c.extraRoots) > 0 {
		if c.roots, _ = x509.SystemCertPool(); c.roots == nil { // a host may have none
			c.roots = x509.NewCertPool()
		}
		c.roots.AppendCertsFromPEM(c.extraRoots)
	}
	m := &Manager{config: config, ceilings: map[string]*ceiling{"": c}, open: map[store.Ref]*Box{}}
	return m, os.MkdirAll(filepath.Join(config.Dir, datadir.Sessions), 0o700)
}

func (l *Local) lend(to launch) (*running, error) {
	r := &running{launch: to, sandbox: l.Sandbox, tools: l.Tools, borrowed: true}
	if r.hasEnded() {
		return nil, wire.Unavailable("the sandbox has ended")
	}
	r.shell.exported = r.placeholders()
	return r, nil
}

// gateway goes by the policy as it is now, which paddock set may have changed.
func (l *Local) gateway(environ []string) (*gateway.Gateway, error) {
	return gateway.NewDialer(gateway.Options{Network: l.Sandbox.Policy().Network, Getenv: state.Getenv(environ), ExtraRoots: l.Sandbox.View().ExtraRoots})
}
