package agents

import (
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/server/web/domain"
	"github.com/paddock/paddock/internal/server/wire"
)

const mostDomains = 64

// webParams are the fields that only a web tool's config has.
type webParams struct {
	wire.WebOptions
	// These are taken only as null, so that an agent's tools can be sent back as they came.
	URLSources   json.RawMessage `json:"url_sources"`
	UserLocation json.RawMessage `json:"user_location"`
}

// check takes the name of a built-in tool, or "".
func (p webParams) check(tool, at string) error {
	switch {
	case p.URLSources != nil:
		return wire.Unsupported(at+".url_sources", "leave it out, and narrow web_fetch with allowed_domains")
	case p.UserLocation != nil:
		return wire.Unsupported(at+".user_location", "leave it out, since SearXNG takes no location")
	case p.MaxContentTokens != nil && tool != wire.WebFetch:
		return wire.Invalid("%s.max_content_tokens: only web_fetch has it", at)
	case p.MaxContentTokens != nil && *p.MaxContentTokens < 1:
		return wire.Invalid("%s.max_content_tokens: must be at least 1", at)
	case p.AllowedDomains != nil && p.BlockedDomains != nil:
		return wire.Invalid("%s.blocked_domains: cannot be combined with allowed_domains", at)
	case p.AllowedDomains != nil:
		return checkDomains(p.AllowedDomains, tool, at+".allowed_domains")
	case p.BlockedDomains != nil:
		return checkDomains(p.BlockedDomains, tool, at+".blocked_domains")
	}
	return nil
}

func checkDomains(entries []string, tool, list string) error {
	if !wire.IsWebTool(tool) {
		return wire.Invalid("%s: only web_fetch and web_search have it", list)
	} else if len(entries) == 0 || len(entries) > mostDomains {
		return wire.Invalid("%s: must have 1 to %d entries; leave it out for none", list, mostDomains)
	}
	for i, entry := range entries {
		if d, ok := domain.Parse(entry); !ok || d.Path != "" && tool == wire.WebFetch {
			return wire.Invalid("%s: must be a plain host name such as docs.example.com, with no scheme, port or *; only web_search takes a path", item(list, i))
		}
	}
	return nil
}

// settleWeb lists both web tools in an agent's new built-in toolset, so that what is stored says whether each is on.
// One that the client has not named follows default_config, if it can run and no custom tool has its name.
func (e Equipment) settleWeb(agent *wire.SessionAgent, list string) error {
	for i, set := range agent.Tools {
		if set.Type != wire.BuiltinToolset {
			continue
		}
		for j, config := range set.Configs {
			if config.Name == wire.WebSearch && config.Enabled && !e.CanSearch {
				return wire.Invalid("%s: web_search needs a SearXNG endpoint, and this workspace has none; set enabled to false, or ask the server's operator to set searxng_url",
					item(item(list, i)+".configs", j))
			}
		}
		for _, name := range []string{wire.WebFetch, wire.WebSearch} {
			if configures(set, name) {
				continue
			}
			rule := *set.DefaultConfig
			taken := slices.ContainsFunc(agent.CustomTools(), func(t wire.Tool) bool { return t.Name == name })
			rule.Enabled = rule.Enabled && !taken && (name == wire.WebFetch || e.CanSearch && !agent.Runtime.Outside())
			agent.Tools[i].Configs = append(agent.Tools[i].Configs, builtinConfig(name, rule))
		}
	}
	return nil
}
