package view

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/sshagent"
	"github.com/paddock/paddock/internal/text"
)

// signCommits has git sign inside as it does on the host, if its key is offered,
// and otherwise commit unsigned. A signing key is not offered unless it is named,
// because the same key often logs in too.
func (b *builder) signCommits(user, local *gitrepo.Config, set func(key, value string)) {
	// A sandbox may have written the local settings, so they only choose among offered keys.
	host := &gitrepo.Config{Entries: slices.Concat(user.Entries, local.Entries)}
	settings := b.signingSettings(host)
	if !b.privateHome {
		local = host // git reads the user's own files as well
	}
	var overrides []string
	for _, setting := range settings {
		if local.Get(setting.Key) != "" {
			// Only this outranks a repository's config, and leaves GIT_CONFIG_COUNT to the user.
			overrides = append(overrides, "'"+setting.Key+"="+setting.Value+"'")
		}
		set(setting.Key, setting.Value)
	}
	if len(overrides) > 0 {
		b.provided["GIT_CONFIG_PARAMETERS"] = strings.Join(overrides, " ")
	}
}

// signingSettings returns values that need no quoting.
func (b *builder) signingSettings(host *gitrepo.Config) (settings []gitrepo.Entry) {
	switches := slices.DeleteFunc([]string{"commit.gpgSign", "tag.gpgSign"}, func(key string) bool { return !host.IsOn(key) })
	if len(switches) == 0 && len(b.Sockets) == 0 {
		return nil
	}
	key, known := b.signingKey(host)
	signs := "false"
	if known && (b.offers(key) || b.relaysAgent()) {
		signs = "true"
		settings = []gitrepo.Entry{
			{Key: "gpg.format", Value: "ssh"},
			{Key: "gpg.ssh.program", Value: "ssh-keygen"},
			{Key: "user.signingKey", Value: b.addFile("signing.pub", key.File())},
		}
	} else if b.repo != nil && host.IsOn("commit.gpgSign") {
		next := "sign them on the host afterwards, with git rebase --force-rebase --gpg-sign BASE"
		if known {
			next = "add the key to ssh-agent, and name it with --ssh-key " + text.Shell(key.Fingerprint())
		}
		b.Notify("you sign your commits, but the sandbox has no key for that, so its commits are unsigned\n" + next)
	}
	for _, name := range switches {
		settings = append(settings, gitrepo.Entry{Key: name, Value: signs})
	}
	return settings
}

// signingKey returns the ssh key that the host's git signs with.
func (b *builder) signingKey(host *gitrepo.Config) (sshagent.Key, bool) {
	name := host.Get("user.signingKey")
	if host.Get("gpg.format") != "ssh" || name == "" {
		return sshagent.Key{}, false
	}
	if key, ok := sshagent.ParseKey(strings.TrimPrefix(name, "key::")); ok {
		return key, true
	}
	return b.publicKey(gitrepo.ExpandHome(name, b.hostHome))
}

// relaysAgent reports whether network.sockets relays ssh-agent with every key.
func (b *builder) relaysAgent() bool {
	return slices.ContainsFunc(b.Sockets, func(s Socket) bool { return s.Agent == nil && s.Inside == b.provided["SSH_AUTH_SOCK"] })
}
