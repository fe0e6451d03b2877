package box

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// approvalLayer is in the Origin of a verdict that has come from asking.
const approvalLayer = "approval"

// witness records one source of a session's connections, in words for the tenant, and puts its questions.
type witness struct {
	m      *Manager
	spec   Spec
	source string
	// repository is the URL of the one that is being cloned.
	repository string
	grounds    []ground
}

// witness returns nil where nothing is recorded.
func (m *Manager) witness(spec Spec, source string) *witness {
	if m.config.Recorder == nil || m.config.Local != nil || spec.Session == "" {
		return nil
	}
	return &witness{m: m, spec: spec, source: source, grounds: spec.grounds()}
}

func (w *witness) ref() store.Ref { return store.Ref{Workspace: w.spec.Workspace, ID: w.spec.Session} }

// Ask implements sandbox.Witness.
func (w *witness) Ask(ctx context.Context, host string, port uint16, secrets []string, denial policy.Verdict) policy.Verdict {
	question := wire.NetworkApproval{SessionID: w.spec.Session, Host: host, Port: port, Source: w.source, Secrets: secrets}
	outcome := w.m.config.Desk.Under(w.m.config.Replica.Fence(w.ref())).Ask(ctx, w.spec.Workspace, question)
	verdict := policy.Verdict{Allowed: outcome.Allowed, Rule: "approval", Origin: policy.Origin{Layer: approvalLayer, Source: "the API"}}
	if outcome.Answer != "" {
		verdict.Rule += " " + outcome.Answer
	}
	if !outcome.Allowed {
		verdict.Reason = denial.Reason + ", and " + outcome.Why
	}
	return verdict
}

// askForFetch names the credentials although a fetch sends none, since its answer holds for the sandbox too.
func (w *witness) askForFetch(ctx context.Context, host string, port uint16, denial policy.Verdict) policy.Verdict {
	log := w.m.config.Log.With("workspace", w.spec.Workspace, "session", w.spec.Session)
	h, err := w.m.holdings(ctx, w.spec)
	if err != nil {
		if ctx.Err() == nil {
			log.Warn("nobody is asked about a host, because the session's credentials cannot be read", "error", err)
		}
		return denial
	}
	var names []string
	settings, _, _ := new(secrets).revise(h.variables, log)
	for _, secret := range settings {
		if secret.Value.Covers(host, port) {
			names = append(names, secret.Value.Env)
		}
	}
	return w.Ask(ctx, host, port, names, denial)
}

// Connection implements sandbox.Witness.
func (w *witness) Connection(d gateway.Decision) {
	use := wire.HostUse{Target: d.Target, Source: w.source, Result: wire.HostReached, Reason: d.Reason}
	switch {
	case d.Failed:
		use.Result, use.Remedy = wire.HostFailed, "Check the name and the port, and that the server is up."
		fallthrough
	case d.Allowed:
		use.DecidedBy, use.Rule = w.allowedBy(d.Target)
	default:
		use.Result = wire.HostDenied
		use.DecidedBy, use.Rule, use.Remedy = w.deniedBy(d.Target, d.Verdict)
	}
	w.m.config.Recorder.Host(w.ref(), use)
}

// Request implements sandbox.Witness.
func (w *witness) Request(r gateway.Request) {
	if r.Secret == "" {
		if !r.Allowed {
			w.Connection(gateway.Decision{Target: r.Target, Verdict: r.Verdict, Failed: r.Failed})
		}
		return
	}
	use := wire.SecretUse{Name: r.Secret, Source: w.source, Target: r.Target, Result: wire.SecretSent, Reason: r.Reason}
	if w.repository != "" {
		use.Name = w.repository
	}
	if r.Failed {
		use.Result = wire.SecretFailed
	} else if !r.Allowed {
		use.Result = wire.SecretWithheld
	}
	w.m.config.Recorder.Secret(w.ref(), use)
}

// allowedBy names the tenant's side of a consent. The ceiling has given its own as well.
func (w *witness) allowedBy(target string) (by, rule string) {
	host, digits, _ := net.SplitHostPort(target) // the gateway has joined them
	port, _ := strconv.ParseUint(digits, 10, 16)
	i := slices.IndexFunc(w.grounds, func(g ground) bool { return g.host.Matches(host, uint16(port)) })
	switch {
	case w.repository != "":
		return wire.ByResource, wire.RepositoryResource
	case w.spec.Network.Unrestricted:
		return wire.ByEnvironment, wire.Unrestricted
	case i >= 0:
		return wire.ByEnvironment, w.grounds[i].rule
	}
	return wire.ByApproval, ""
}

// deniedBy never gives the operator's rule.
func (w *witness) deniedBy(target string, v policy.Verdict) (by, rule, remedy string) {
	listing := "Add " + target + " to the environment's allowed_hosts"
	switch {
	case v.Origin.Layer == approvalLayer && v.Rule == "approval "+wire.DenyForSession:
		return wire.ByApproval, wire.DenyForSession, "Withdraw the answer, so that the session asks again."
	case v.Origin.Layer == approvalLayer:
		return wire.ByApproval, wire.ApprovalUnanswered, listing + ", or answer the question."
	case v.Rule == policy.TenantRule && w.repository != "":
		return wire.ByResource, wire.RepositoryResource, "A clone reaches only the host in the repository's URL. Give the URL that it has moved to."
	case v.Rule == policy.TenantRule && w.source == wire.FromMCP:
		return wire.ByEnvironment, v.Rule, listing + ", or set its allow_mcp_servers."
	case v.Rule == policy.TenantRule:
		return wire.ByEnvironment, v.Rule, listing + "."
	case strings.HasPrefix(v.Rule, "network.") || strings.HasPrefix(v.Reason, w.m.ceilingName()):
		return wire.ByServerPolicy, "", "Only the server's operator can allow it, in the workspace's policy."
	}
	return wire.ByGateway, "", "No rule allows this. The program has to connect in another way."
}

// watchDialer has a gateway for Dial record what it decides.
func (w *witness) watchDialer(options gateway.Options) gateway.Options {
	if w != nil {
		options.Record = w.Connection
	}
	return options
}

// RefusedByAgent records a web_fetch that the agent's own lists of domains have stopped.
func (m *Manager) RefusedByAgent(spec Spec, target string, why error) {
	if w := m.witness(spec, wire.FromWebFetch); w != nil {
		m.config.Recorder.Host(w.ref(), wire.HostUse{
			Target: target, Source: w.source, Result: wire.HostDenied, DecidedBy: wire.ByAgent, Rule: wire.WebFetch, Reason: why.Error(),
			Remedy: "Change allowed_domains or blocked_domains in the agent's web_fetch.",
		})
	}
}

// UsedCredential records a request to an MCP server that was to carry a vault's token, and has ended with err.
func (m *Manager) UsedCredential(spec Spec, server wire.MCPServer, err error) {
	w := m.witness(spec, wire.FromMCP)
	host, ok := hostOf(server.URL)
	if w == nil || !ok {
		return
	}
	use := wire.SecretUse{Name: server.Name, Source: w.source, Target: host.String(), Result: wire.SecretSent}
	switch {
	case errors.Is(err, outbound.ErrClearText), errors.Is(err, gateway.ErrDenied):
		use.Result, use.Reason = wire.SecretWithheld, err.Error()
	case err != nil: // whose text may come from the server
		use.Result, use.Reason = wire.SecretFailed, "the request got no answer, and may have been sent"
	}
	m.config.Recorder.Secret(w.ref(), use)
}

// EndApproved closes a session's connections to a host and port that rest on an answer.
func (m *Manager) EndApproved(workspace, session, host string, port uint16) {
	b := m.find(workspace, session)
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.live != nil {
		b.live.sandbox.Gateway().EndApproved(func(h string, p uint16) bool { return h == host && p == port })
	}
}
