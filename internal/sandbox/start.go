package sandbox

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/view"
)

// Start starts a sandbox in which nothing runs yet. The caller closes it.
func Start(b backend.Backend, config view.Config) (*Sandbox, error) {
	if err := backend.Check(b, config.Policy); err != nil {
		return nil, err
	}
	s := &Sandbox{expired: make(chan struct{}), closed: make(chan struct{})}
	if err := s.start(b, config); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(b backend.Backend, config view.Config) error {
	// The plan and the guest each take about a millisecond, so they overlap.
	prepare := sync.OnceValues(func() (plan.Plan, error) { return s.prepare(config) })
	go prepare() //nolint:errcheck // the later calls get the result
	instance, err := b.Start(prepare)
	// Bad input comes first: it would fail on any machine.
	if _, inputErr := prepare(); inputErr != nil {
		return inputErr
	}
	if err != nil {
		return err
	}
	s.instance = instance
	s.client = link.NewClient(instance.Link(), s.connect)
	if s.ready, err = s.client.Setup(s.setup(config.Policy)); err != nil {
		return instance.Explain(fmt.Errorf("cannot set up the sandbox: %w", err))
	}
	s.env = s.view.Env
	if s.ready.ProxyPort != 0 {
		s.env = withProxy(s.env, s.ready.ProxyPort)
	}
	err = s.gateway.Publish(func(port uint16) (gateway.Conn, error) { return s.client.Dial(port) })
	if err != nil {
		return err
	}
	s.view.Guard.Watch(instance.Restore, s.abort)
	if limit := config.Policy.Limits.Time.Value; limit > 0 {
		go s.limitTime(limit)
	}
	return nil
}

// prepare does the host side's share of the start.
func (s *Sandbox) prepare(config view.Config) (plan.Plan, error) {
	v, err := view.Build(config)
	if err != nil {
		return plan.Plan{}, err
	}
	s.view = v
	options := gateway.Options{Network: config.Policy.Network, Getenv: lookup(config.Environ)}
	for _, m := range v.Plan.Mounts {
		if m.Kind == plan.File && m.Path == plan.RunDir+"/ca.pem" {
			options.ExtraRoots = m.Data
		}
	}
	for _, socket := range v.Sockets {
		options.Sockets = append(options.Sockets, socket.Host)
	}
	if len(v.Sockets) > 0 {
		v.Plan.Mounts = append(v.Plan.Mounts, plan.Mount{Kind: plan.Tmpfs, Path: path.Dir(v.Sockets[0].Inside)})
	}
	s.gateway, err = gateway.New(options)
	return v.Plan, err
}

func (s *Sandbox) setup(p *policy.Policy) *link.Setup {
	setup := &link.Setup{}
	for _, m := range s.view.Plan.Mounts {
		if m.Kind == plan.Tmpfs || m.Kind == plan.Bind && m.Writable {
			setup.Writable = append(setup.Writable, m.Path)
		}
	}
	for _, port := range p.Network.HostPorts {
		setup.HostPorts = append(setup.HostPorts, port.Value)
	}
	slices.Sort(setup.HostPorts)
	setup.HostPorts = slices.Compact(setup.HostPorts)
	for _, socket := range s.view.Sockets {
		setup.Sockets = append(setup.Sockets, socket.Inside)
	}
	if limit := p.Limits.Time.Value; limit > 0 {
		setup.Lifetime = uint64(limit.Milliseconds() + (grace + time.Second).Milliseconds())
	}
	return setup
}

func (s *Sandbox) connect(m link.Connect, conn link.Duplex) {
	switch m.Route {
	case link.Captured:
		s.gateway.Connect(conn, m.Host, m.Port)
	case link.Proxied:
		s.gateway.Proxy(conn)
	case link.HostPort:
		s.gateway.HostPort(conn, m.Port)
	case link.Socket:
		s.gateway.Socket(conn, int(m.Port))
	}
}

// withProxy points programs at the gateway, for a kernel that cannot capture.
func withProxy(env []string, port uint16) []string {
	address := fmt.Sprintf("127.0.0.1:%d", port)
	added := []string{"NODE_USE_ENV_PROXY=1"}
	for _, variable := range [][2]string{
		{"HTTP_PROXY", "http://" + address}, {"HTTPS_PROXY", "http://" + address},
		{"ALL_PROXY", "socks5h://" + address}, {"NO_PROXY", "localhost,127.0.0.1,::1"},
	} {
		added = append(added, variable[0]+"="+variable[1], strings.ToLower(variable[0])+"="+variable[1])
	}
	replaced := lookup(added)
	kept := slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return replaced(name) != ""
	})
	return append(kept, added...)
}

func lookup(environ []string) func(string) string {
	return func(name string) string {
		for _, variable := range environ {
			if key, value, _ := strings.Cut(variable, "="); key == name {
				return value
			}
		}
		return ""
	}
}
