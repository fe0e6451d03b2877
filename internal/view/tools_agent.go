package view

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/sshagent"
	"github.com/paddock/paddock/internal/text"
)

const startAgent = "start ssh-agent, and add the key with ssh-add"

// relayAgent carries out ssh.keys. Names become fingerprints here, once, so a key
// that is added later cannot get in by its comment.
func (b *builder) relayAgent() error {
	names := b.Policy.Tools.SSH.Keys
	socket, held, agentErr := b.findAgent()
	if b.relaysWhole(socket) {
		if len(names) == 0 {
			return nil
		}
		return rule{"ssh.keys", names[0]}.refuse("network.sockets relays the whole of ssh-agent, with every key", "remove one of the two rules")
	}
	var filter sshagent.Filter
	for _, name := range names {
		r := rule{"ssh.keys", name}
		fingerprint, err := b.fingerprintOf(r, held)
		if err != nil {
			return err
		}
		if fingerprint != "" {
			filter = append(filter, fingerprint)
		}
		if agentErr == nil && !slices.ContainsFunc(held, sshagent.Filter{fingerprint}.Allows) {
			b.Notify(fmt.Sprintf("%s names no key that ssh-agent holds%s\nadd it with ssh-add, or correct the name", r, listKeys(held)))
		}
	}
	switch {
	case agentErr != nil:
		b.Notify("ssh has no key inside: " + cause(agentErr) + "\n" + startAgent + ", then name it with --ssh-key")
	case len(names) == 0 && len(held) == 0:
		b.Notify("ssh has no key inside: ssh-agent holds none\nadd one with ssh-add, then name it with --ssh-key")
	case len(names) == 0:
		b.Notify(fmt.Sprintf("ssh has no key inside: none of ssh-agent's keys is named%s\nname one in ssh.keys, or with --ssh-key %s",
			listKeys(held), text.Shell(held[0].Fingerprint())))
	case len(filter) > 0:
		relay := sshagent.NewRelay(socket, filter)
		b.closers = append(b.closers, relay.Close)
		inside := plan.RunDir + "/sockets/" + strconv.Itoa(len(b.Sockets))
		b.Sockets = append(b.Sockets, Socket{Inside: inside, Agent: relay})
		b.provided["SSH_AUTH_SOCK"] = inside
		b.sshKeys = slices.DeleteFunc(held, func(key sshagent.Key) bool { return !filter.Allows(key) })
	}
	return nil
}

// findAgent returns the resolved socket of the user's agent, and its keys.
func (b *builder) findAgent() (socket string, keys []sshagent.Key, err error) {
	path := b.getenv("SSH_AUTH_SOCK")
	if !filepath.IsAbs(path) {
		return "", nil, errors.New("SSH_AUTH_SOCK names no ssh-agent")
	}
	found, ok := b.follow(path)
	switch {
	case !ok || found.Mode&fs.ModeSocket == 0:
		return "", nil, errors.New("there is no ssh-agent at " + path)
	case b.hiddenByRule.Holds(found.Path):
		return "", nil, errors.New("files.hide hides ssh-agent")
	case b.exposed(found):
		return found.Path, nil, errors.New("a sandbox could replace ssh-agent's socket " + path)
	}
	if keys, err = sshagent.ListAt(found.Path); err != nil {
		err = fmt.Errorf("ssh-agent does not answer: %w", err)
	}
	return found.Path, keys, err
}

func (b *builder) relaysWhole(socket string) bool {
	return slices.ContainsFunc(b.Sockets, func(s Socket) bool { return s.Host == socket && s.Agent == nil })
}

// fingerprintOf returns "" for a comment that no key has.
func (b *builder) fingerprintOf(r rule, held []sshagent.Key) (string, error) {
	if digest, ok := strings.CutPrefix(r.Value, "SHA256:"); ok {
		if len(digest) != 43 {
			return "", r.refuse("it is not a whole fingerprint", "copy it from ssh-add -l")
		}
		return r.Value, nil
	}
	var matches []string
	for _, key := range held {
		if key.Comment == r.Value && !slices.Contains(matches, key.Fingerprint()) {
			matches = append(matches, key.Fingerprint())
		}
	}
	isPath := strings.HasSuffix(r.Value, ".pub") || strings.HasPrefix(r.Value, "/") || strings.HasPrefix(r.Value, "~/")
	switch {
	case len(matches) > 1:
		return "", r.refuse("several keys have that comment", "name one by its fingerprint: "+strings.Join(matches, " or "))
	case len(matches) == 1:
		return matches[0], nil
	case !isPath:
		return "", nil
	}
	r.Value = publicFile(r.Value)
	all, err := b.existing(r)
	if err != nil {
		return "", err
	}
	const instead = "name one public-key file, or the key's fingerprint from ssh-add -l"
	if b.exposed(all[0]) {
		return "", r.refuse("a sandbox could have written that file", "name the key by its fingerprint from ssh-add -l")
	}
	key, ok := readPublicKey(all[0])
	if !ok || len(all) > 1 {
		return "", r.refuse("it is not one public key", instead)
	}
	return key.Fingerprint(), nil
}

// publicFile makes sure that a private key is never the file that gets opened.
func publicFile(path string) string { return strings.TrimSuffix(path, ".pub") + ".pub" }

// publicKey reads the public half of the key at a path.
func (b *builder) publicKey(path string) (sshagent.Key, bool) {
	found, ok := b.follow(gitrepo.Join(b.workspace, publicFile(path)))
	if !ok {
		return sshagent.Key{}, false
	}
	return readPublicKey(found)
}

func readPublicKey(found hostpath.Resolved) (sshagent.Key, bool) {
	data, _ := hostpath.ReadFile(found.Path, 64<<10) // nothing is not a key
	return sshagent.ParseKey(string(data))
}

// offers reports whether a key can be used inside, through the filter.
func (b *builder) offers(key sshagent.Key) bool {
	return slices.ContainsFunc(b.sshKeys, sshagent.Filter{key.Fingerprint()}.Allows)
}

func listKeys(keys []sshagent.Key) (list string) {
	const most = 10
	for _, key := range keys[:min(most, len(keys))] {
		list += "\n  " + key.Fingerprint() + " " + text.Escape(key.Comment[:min(len(key.Comment), 100)])
	}
	return list
}
