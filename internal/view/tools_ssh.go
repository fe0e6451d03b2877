package view

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/gitrepo"
	"github.com/paddock/paddock/internal/sshconfig"
	"github.com/paddock/paddock/internal/text"
)

// addSSH carries out [ssh].
func (b *builder) addSSH() error {
	ssh := b.Policy.Tools.SSH
	if !ssh.Config.Value && len(ssh.Keys) == 0 {
		return nil
	}
	if err := b.relayAgent(); err != nil || !ssh.Config.Value || b.hostHome == "" {
		return err
	}
	return b.addSSHConfig()
}

func (b *builder) addSSHConfig() error {
	dir := b.hostHome + "/.ssh"
	read := func(path string) ([]byte, error) { return b.readToolFile(path, b.hiddenByRule) }
	files := 0
	place := func(data []byte) string {
		files++
		return b.addFile("ssh-"+strconv.Itoa(files), data)
	}
	copier := sshconfig.Copier{
		Read: read, Place: place,
		Glob: func(pattern string) []string {
			// ssh finds no more than this does. To it, ** is no more than *.
			pattern = gitrepo.Join(dir, gitrepo.ExpandHome(pattern, b.hostHome))
			paths, _ := filepath.Glob(pattern)
			return withoutDotFiles(paths, pattern)
		},
		// A public key makes ssh try the agent's copy first, which is how two
		// aliases of one host log in as two accounts.
		Identity: func(path string) string {
			if key, ok := b.publicKey(gitrepo.ExpandHome(strings.Replace(path, "%d", "~", 1), b.hostHome)); ok && b.offers(key) {
				return place(key.File())
			}
			return ""
		},
	}
	aliases, err := copier.Copy(dir + "/config")
	if err != nil {
		return err
	}
	known, err := read(dir + "/known_hosts")
	if err != nil {
		return err
	}
	// ssh adds a new host to the first file, which is the private home's.
	config := "UserKnownHostsFile ~/.ssh/known_hosts " + b.addFile("known_hosts", known) + "\n" + string(aliases)
	if !b.addHomeFile(".ssh/config", []byte(config)) {
		b.Notify("a rule shows your own " + text.Escape(dir) + " or its config, so ssh.config changes nothing\nremove that rule to keep what it shows outside")
	}
	return nil
}

// withoutDotFiles drops the names that only a pattern with a leading dot matches.
func withoutDotFiles(paths []string, pattern string) (kept []string) {
	for _, path := range paths {
		if filepath.Base(path)[0] != '.' || filepath.Base(pattern)[0] == '.' {
			kept = append(kept, path)
		}
	}
	return kept
}
