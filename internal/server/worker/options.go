package worker

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/keys"
)

// HostedURL is the base URL of Anthropic's service.
const HostedURL = "https://api.anthropic.com"

// Options are the operator's. Nothing that the service says changes them.
type Options struct {
	BaseURL, Environment, Key string
	// Dir has the sessions' files.
	Dir string
	// Policy is a file or "", and Flags come on top of it.
	Policy  string
	Flags   []Flag
	Backend string
	// Private are files that no sandbox may see.
	Private []string
	// Sessions is how many are served at once.
	Sessions int
	// Idle is how long a session is kept after its turn, Shutdown how long a tool may still run at a stop,
	// and Keep how long a session's files outlast their last use, or 0 for ever.
	Idle, Shutdown, Keep time.Duration
}

// Flag sets one key of the policy.
type Flag struct{ Name, Key, Value string }

func (o Options) check() error {
	switch {
	case o.Environment == "":
		return errors.New("no environment is named\ngive its ID with --environment, or in ANTHROPIC_ENVIRONMENT_ID")
	case o.Key == "" || strings.ContainsFunc(o.Key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the environment's key is missing, or is not one word\nput it in ANTHROPIC_ENVIRONMENT_KEY, or in the file that --key-file names")
	case o.Sessions < 1:
		return errors.New("--sessions must be at least 1")
	case o.Idle <= 0 || o.Shutdown < 0 || o.Keep < 0:
		return errors.New("--idle must be more than 0, and --shutdown and --keep at least 0")
	}
	return checkService(o.BaseURL, o.Key)
}

// checkService keeps a key from going where it could be read by others.
func checkService(baseURL, key string) error {
	u, err := url.Parse(baseURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
		return errors.New("the base URL is not an http or https URL without a user\ngive one such as --base-url https://agents.example")
	}
	addr, _ := netip.ParseAddr(u.Hostname()) // a name is not loopback
	switch {
	case u.Scheme == "http" && !addr.IsLoopback() && u.Hostname() != "localhost":
		return fmt.Errorf("the key would go to %s unencrypted, and anyone on the way could send commands\nuse https", u.Host)
	case strings.HasPrefix(key, keys.Prefix) && "https://"+u.Hostname() == HostedURL:
		return errors.New("this key is a paddockd's, and would be sent to Anthropic\nname its server with --base-url")
	}
	return nil
}

// amend puts the flags on top of the policy. Unlike the server's, its network is closed without a file too.
func (o Options) amend(p *policy.Policy) error {
	if o.Policy == "" {
		p.Network.Mode.Value = policy.ModeAllowlist
	}
	for _, flag := range o.Flags {
		if err := p.Set(flag.Key, flag.Value, policy.Origin{Layer: "flag", Source: "--" + flag.Name}); err != nil {
			return err
		}
	}
	if p.Network.Mode.Value == policy.ModeAsk {
		return errors.New("--network: a worker has nobody to ask\nuse none, allowlist or open")
	}
	return nil
}
