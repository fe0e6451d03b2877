package view

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/hostpath"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/text"
)

// nobody is the id that a user namespace shows for every other user.
const nobody = 65534

// account is the caller's.
type account struct {
	name, group, home string
	uid, gid          int
}

// lookupAccount reads the host's files directly. A user from a directory service
// is not in them, and is named by the environment.
func lookupAccount(uid, gid int, getenv func(string) string) account {
	a := account{name: getenv("USER"), uid: uid, gid: gid}
	if fields := findEntry(passwdFile(), uid); len(fields) > 5 {
		a.name, a.home = fields[0], fields[5]
	} else if a.name == "" || a.name == "root" || a.name == "nobody" || strings.ContainsAny(a.name, ":\n") {
		a.name = "user"
	}
	a.group = a.name
	if fields := findEntry(groupFile(), gid); fields != nil {
		a.group = fields[0]
	}
	return a
}

// A start looks the account up several times, and it does not change under a process.
var passwdFile, groupFile = readOnce("/etc/passwd"), readOnce("/etc/group")

func readOnce(path string) func() string {
	return sync.OnceValue(func() string {
		data, _ := os.ReadFile(path) // a host may have neither
		return string(data)
	})
}

// findEntry returns the fields of the line for an id in /etc/passwd or /etc/group.
func findEntry(content string, id int) []string {
	want := strconv.Itoa(id)
	for line := range strings.Lines(content) {
		if !strings.Contains(line, want) {
			continue
		}
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) > 2 && fields[2] == want {
			return fields
		}
	}
	return nil
}

// files returns a passwd and a group file that name nobody else on the host.
func (a account) files(home string) (passwd, group string) {
	if strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	if a.uid != 0 {
		passwd = "root:x:0:0::/root:/bin/sh\n"
	}
	passwd += fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", a.name, a.uid, a.gid, home)
	if a.uid != nobody {
		passwd += "nobody:x:65534:65534::/nonexistent:/bin/false\n"
	}
	if a.gid != 0 {
		group = "root:x:0:\n"
	}
	group += fmt.Sprintf("%s:x:%d:\n", a.group, a.gid)
	if a.gid != nobody {
		group += "nogroup:x:65534:\n"
	}
	return passwd, group
}

// replaceEtc swaps the files that describe the host's network and users.
func (b *builder) replaceEtc() error {
	hosts := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	if name, err := os.Hostname(); err == nil && name != "" && name != "localhost" && !strings.ContainsAny(name, " \t\n#") {
		hosts += "127.0.0.1 " + name + "\n"
	}
	if b.uid == 0 && b.Policy.Isolation.Backend.Value == policy.BackendKubernetes {
		b.account.name, b.account.group = "agent", "agent"
		b.account.uid, b.account.gid = policy.PodUser()
	}
	passwd, group := b.account.files(b.Home)
	b.provideEtc("/etc/resolv.conf", []byte("nameserver 127.0.0.1\n"))
	b.provideEtc("/etc/hosts", []byte(hosts))
	b.replace("/etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files dns\n"))
	// Packages add users to an image's own files.
	if !b.Policy.Isolation.AsRoot() || !b.inImage("/etc/passwd") {
		b.provideEtc("/etc/passwd", []byte(passwd))
		b.provideEtc("/etc/group", []byte(group))
	}
	if b.uid != 0 && b.image == "" {
		b.copySSHIncludes("/etc/ssh/ssh_config.d/*.conf")
		b.copySSHIncludes("/etc/crypto-policies/back-ends/openssh.config")
	}
	return nil
}

// copySSHIncludes replaces files with copies that the caller owns. In a user
// namespace root's files seem to be nobody's, and ssh refuses to include those.
func (b *builder) copySSHIncludes(pattern string) {
	paths, _ := b.paths.Glob(pattern) // ssh can read no more than this can
	for _, path := range paths {
		if found, ok := b.follow(path); ok && b.system.Holds(found.Path) && !b.hiddenByRule.Holds(found.Path) {
			if data, err := hostpath.ReadFile(found.Path, 1<<20); err == nil {
				b.replace(found.Path, data)
			}
		}
	}
}

// replace covers a file, or the link that stands in its place.
func (b *builder) replace(path string, data []byte) {
	if dir, err := b.paths.Resolve(hostpath.Parent(path)); err == nil {
		path = dir.Path + path[strings.LastIndexByte(path, '/'):]
	}
	if !b.hiddenByRule.Holds(path) {
		b.fixed = append(b.fixed, plan.Cover{Kind: plan.Replace, Path: path, Data: data})
	}
}

// hideRestricted hides the files in /etc that root could read only by owning
// them. A rule that names one, or its directory, shows it again.
func (b *builder) hideRestricted(restricted func() []string) error {
	if !b.showsEtc() {
		return nil
	}
	etc, err := b.paths.Resolve("/etc")
	if err != nil {
		return fmt.Errorf("cannot examine /etc: %s\nrepair it on the host", cause(err))
	}
	replaced := map[string]bool{}
	for _, cover := range b.fixed {
		replaced[cover.Path] = cover.Kind == plan.Replace
	}
	hidden := hostpath.Tree[bool]{}
	for _, path := range restricted() {
		path = etc.Path + strings.TrimPrefix(path, "/etc")
		granted, _, _ := b.granted.Nearest(path)
		named := len(granted) > len(etc.Path) || len(b.workspace) > len(etc.Path) && hostpath.Within(path, b.workspace)
		if !named && !replaced[path] {
			hidden[path] = true
			b.fixed = append(b.fixed, plan.Cover{Kind: plan.Hide, Path: path})
		}
	}
	for path, origin := range b.granted {
		if dir, _, ok := hidden.Nearest(path); ok && dir != etc.Path {
			return fmt.Errorf("cannot show %s (%s): %s is hidden because only root may read it\nshow all of it with --read %s, or copy the file elsewhere",
				text.Escape(path), text.Escape(origin.String()), text.Escape(dir), text.Shell(dir))
		}
	}
	return nil
}
